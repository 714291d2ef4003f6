"""A burst of signed webhooks for one task, and the queue that it leaves."""

import hmac
import json
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from urllib.parse import urlsplit

from bench.stage import percentile, stage, until

_EVENTS, _SENDERS, _BODY_BYTES = 1000, 50, 10_000
_SECRET = "of the benchmark"


def webhooks() -> Iterator[str]:
    with stage() as scene:
        ledger = scene.folder / "ledger"
        script = f'echo "$RUNBELL_RUN" >> "{ledger}"'
        scene.save("hooked", script, webhook=f"{{secret: {_SECRET}}}", overlap="queue")
        with scene.daemon():
            assert until(lambda: json.loads(scene.run("status", "--json"))["hooks_url"])
            address = urlsplit(json.loads(scene.run("status", "--json"))["hooks_url"]).netloc
            began = time.perf_counter()
            with ThreadPoolExecutor(_SENDERS) as senders:
                replies = list(senders.map(lambda number: _send(address, number), range(_EVENTS)))
            statuses, took = Counter(status for status, _ in replies), [each for _, each in replies]
            yield (
                f"{_EVENTS:,} webhooks of {_BODY_BYTES // 1000} KB from {_SENDERS} senders at once: "
                f"{statuses[202]:,} accepted in {time.perf_counter() - began:.1f} s; a reply took "
                f"{percentile(took, 50):.2f} s, and {max(took):.2f} s at worst"
            )
            until(lambda: ledger.exists() and len(ledger.read_text().split()) >= statuses[202], 1200)
            started = list(map(int, ledger.read_text().split()))
            order = (
                "once each and in order" if started == sorted(set(started)) else "NOT once each and in order"
            )
            yield f"{len(started):,} of them had run after {time.perf_counter() - began:.0f} s, {order}"


def _send(address: str, number: int) -> tuple[int, float]:
    """On a connection of its own, as GitHub does."""
    body = json.dumps({"number": number, "body": "x" * _BODY_BYTES}).encode()
    headers = {
        "X-Hub-Signature-256": "sha256=" + hmac.new(_SECRET.encode(), body, "sha256").hexdigest(),
        "X-GitHub-Delivery": str(number),
        "X-GitHub-Event": "issues",
    }
    began, connection = time.perf_counter(), HTTPConnection(address, timeout=120)
    connection.request("POST", "/hooks/hooked", body, headers)
    status = connection.getresponse().status
    connection.close()
    return status, time.perf_counter() - began
