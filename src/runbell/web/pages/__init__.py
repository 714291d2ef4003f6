"""The dashboard's pages. They read through `app`, and write through the API."""

from runbell.web.pages import editor, entrance, home, runs, saving, tasks

ROUTES = [*entrance.route, *home.route, *tasks.route, *editor.route, *saving.route, *runs.route]
