"""An address of `opencode serve` that cannot work is said to be so, and is not waited for."""

import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from runbell.engines.opencode.queue import deliver
from runbell.engines.protocol import Blocked, Request
from runbell.task.model import Task
from tests.support import write


def queue_at(url, folder):
    places = {"program": folder, "cwd": folder, "scratch": folder}
    task = Task(schedule="manual", deliver="queue")
    request = Request(env={}, name="job", task=task, prompt="Go", session_id="ses_1", url=url, **places)
    with pytest.raises(Blocked) as refusal:
        deliver(request, print)
    return str(refusal.value)


@pytest.mark.parametrize(
    ("url", "fix"),
    [
        ("127.0.0.1:1", "engines.opencode.url"),
        ("http://127.0.0.1:port", "engines.opencode.url"),
        ("http://[::1", "engines.opencode.url"),
        ("http://opencode:hunter2@127.0.0.1:1", "OPENCODE_SERVER_PASSWORD"),
    ],
)
def test_a_malformed_address_blocks_the_run(tmp_path, url, fix):
    assert fix in (told := queue_at(url, tmp_path))
    assert "hunter2" not in told


def test_another_server_at_the_address_blocks_the_run(tmp_path):
    write(tmp_path / "session" / "ses_1", "<html>")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        assert "engines.opencode.url" in queue_at(f"http://127.0.0.1:{server.server_port}", tmp_path)
