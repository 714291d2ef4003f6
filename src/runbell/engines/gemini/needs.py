"""What Gemini CLI must have when it is confined."""

import json
import re
from itertools import count
from pathlib import Path

from runbell.engines.gemini.overlay import own_folder
from runbell.engines.needs import Needs, text_of, variables_in, within
from runbell.engines.protocol import Site
from runbell.engines.shared.hosts import json_settings, tables

_SETTINGS = "settings.json .env GEMINI.md agents commands extensions hooks policies tmp/bin"
_COPIED = (
    "gemini-credentials.json",
    "google_accounts.json",
    "installation_id",
    "trustedFolders.json",
    "trusted_hooks.json",
)
_VARIABLES = r"GEMINI_\w+|GOOGLE_(API_KEY|GENAI_\w+|\w+_BASE_URL|CLOUD_(PROJECT|PROJECT_ID|LOCATION))"


def needs(site: Site) -> Needs:
    own = own_folder(site)
    project = _project_folder(own, site.cwd)
    copies = {file: file.read_bytes() for name in _COPIED for file in own.glob(name)}
    copies[project / ".project_root"] = str(site.cwd).encode()
    copies[own / "projects.json"] = json.dumps({"projects": {str(site.cwd): project.name}}).encode()
    return Needs(
        variables=[_VARIABLES, *variables_in(text_of([own / "settings.json"]))],
        # Its overlay links to each of these.
        folders=[
            own,
            own / "history",
            *(each for each in own.iterdir() if each.is_dir() and not each.is_symlink()),
        ],
        settings=within(own, _SETTINGS),
        copies=copies,
        logins={own / "oauth_creds.json": ("access_token", "refresh_token", "id_token", "expiry_date")},
        sessions={project: ("chats/session-*-{id:.8}.jsonl",)},
    )


def _project_folder(own: Path, cwd: Path) -> Path:
    """The one that Gemini CLI has for this directory, or a free one claimed in its way."""
    known = tables(json_settings(own / "projects.json"), "projects")
    for marker in own.glob("tmp/*/.project_root"):
        if marker.read_text("utf-8", "replace").strip() == str(cwd):
            return marker.parent
    slug = re.sub("[^a-z0-9]+", "-", cwd.name.lower()).strip("-") or "project"
    names = (f"{slug}-{number}" if number else slug for number in count())
    free = (
        name for name in names if name not in (*known.values(), "bin") and not (own / "tmp" / name).exists()
    )
    folder = own / "tmp" / (known.get(str(cwd)) or next(free))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / ".project_root").write_text(str(cwd), encoding="utf-8")
    return folder
