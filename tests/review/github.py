"""As much of GitHub's GraphQL as `gh pr list`, `create` and `edit` ask for, on a Unix socket."""

import json
import re
import tempfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingUnixStreamServer

_REPOSITORY = {
    "id": "R1",
    "name": "app",
    "owner": {"login": "acme"},
    "viewerPermission": "WRITE",
    "defaultBranchRef": {"name": "main"},
}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        operation = re.search(r"(?:query|mutation) (\w+)|$", request["query"])[1]
        data = self._answer(operation, request.get("variables") or {})
        body = json.dumps({"data": data}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def _answer(self, operation, variables):
        pulls = self.server.pulls
        if operation == "PullRequestCreate":
            number = len(pulls) + 1
            facts = {"id": str(number), "number": number, "url": f"https://github.com/acme/app/pull/{number}"}
            pulls.append(variables["input"] | facts | {"state": "OPEN"})
            return {"createPullRequest": {"pullRequest": facts}}
        if operation == "PullRequestUpdate":
            pulls[int(variables["input"]["pullRequestId"]) - 1].update(variables["input"])
            return {}
        if operation == "PullRequestByNumber":
            return {"repository": {"pullRequest": pulls[variables["pr_number"] - 1]}}
        if head := variables.get("headBranch") or variables.get("headRefName"):
            found = [pull for pull in pulls if (pull["headRefName"], pull["state"]) == (head, "OPEN")]
            return {"repository": {"pullRequests": {"nodes": found}}}
        return {"repository": _REPOSITORY} if operation == "RepositoryInfo" else {}

    def log_message(self, *_):
        pass


@contextmanager
def github_for(user):
    """Yields the pull requests. The real `gh` sends everything to the socket, whatever the host."""
    user.install("gh")
    # In a folder of its own, since the path of a socket must be short.
    with (
        tempfile.TemporaryDirectory() as folder,
        ThreadingUnixStreamServer(f"{folder}/api", _Handler) as server,
    ):
        server.pulls = []
        (config := user.user_home / ".config" / "gh").mkdir(parents=True)
        (config / "config.yml").write_text(f'version: "1"\nhttp_unix_socket: {folder}/api\n')
        user.env |= {"GH_TOKEN": "scripted", "GH_NO_UPDATE_NOTIFIER": "1", "DO_NOT_TRACK": "1"}
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server.pulls
        server.shutdown()
