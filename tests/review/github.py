"""As much of GitHub's API as `gh pr`, `gh issue` and `gh run` ask for in the tests, on a Unix socket."""

import io
import json
import re
import tempfile
import threading
import zipfile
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


_WORKFLOW = {"id": 1, "name": "CI", "path": ".github/workflows/ci.yml", "state": "active"}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = self.path.partition("?")[0].removeprefix("/repos/acme/app/actions/")
        runs = [{"workflow_id": 1, "status": "completed"} | run for run in reversed(self.server.ci_runs)]
        for run in runs:
            run["jobs_url"] = f"https://api.github.com/repos/acme/app/actions/runs/{run['id']}/jobs"
            step = {"name": "make test", "number": 1, "status": "completed", "conclusion": run["conclusion"]}
            if path == f"runs/{run['id']}":
                return self._send(run)
            if path == f"runs/{run['id']}/jobs":
                return self._send({"jobs": [step | {"id": 1, "name": "test", "steps": [step]}]})
            if path == f"runs/{run['id']}/logs":
                with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
                    archive.writestr("test/1_make test.txt", run["log"])
                return self._send(packed.getvalue())
        if path.endswith("runs"):
            return self._send({"total_count": len(runs), "workflow_runs": runs})
        return self._send({"workflows": [_WORKFLOW]} if path == "workflows" else _WORKFLOW)

    def do_POST(self):
        if self.headers["Host"] != "api.github.com":
            self.send_error(404)
            return
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        operation = re.search(r"(?:query|mutation) (\w+)|$", request["query"])[1]
        self._send({"data": self._answer(operation, request.get("variables") or {})})

    def _send(self, answer):
        body = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def _answer(self, operation, variables):
        pulls, issues = self.server.pulls, self.server.issues
        if operation == "IssueList":
            found = {"totalCount": len(issues), "nodes": issues[::-1]}
            return {"repository": {"hasIssuesEnabled": True, "issues": found}}
        if operation == "IssueByNumber":
            issue = next(each for each in issues if each["number"] == variables["number"])
            return {"repository": {"hasIssuesEnabled": True, "issue": issue}}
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
def github_for(user, issues=(), ci_runs=()):
    """Yields the pull requests. The caller may go on adding to `issues` and `ci_runs`, oldest first.

    The real `gh` sends everything to the socket, whatever the host.
    """
    user.install("gh")
    # In a folder of its own, since the path of a socket must be short.
    with (
        tempfile.TemporaryDirectory() as folder,
        ThreadingUnixStreamServer(f"{folder}/api", _Handler) as server,
    ):
        server.pulls, server.issues, server.ci_runs = [], issues, ci_runs
        (config := user.user_home / ".config" / "gh").mkdir(parents=True)
        (config / "config.yml").write_text(f'version: "1"\nhttp_unix_socket: {folder}/api\n')
        user.env |= {"GH_TOKEN": "scripted", "GH_NO_UPDATE_NOTIFIER": "1", "DO_NOT_TRACK": "1"}
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server.pulls
        server.shutdown()
