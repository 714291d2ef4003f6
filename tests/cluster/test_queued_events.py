import httpx2
import pytest

from tests.support import wait_for

pytestmark = pytest.mark.slow


def test_events_wait_for_a_worker_and_reach_it_in_order_with_their_names(site):
    owner = site.owner
    owner.save("job", 'echo "$RUNBELL_EVENT $RUNBELL_INPUT"', worker="pool", webhook="true", overlap="queue")
    hook = owner.json("webhook", "job")
    headers = {"Authorization": f"Bearer {hook['secret']}", "X-GitHub-Event": "issues"}
    for text in "abc":
        httpx2.post(hook["url"], content=text, headers=headers, trust_env=False, timeout=60)

    site.add_worker("one", slots=2)
    wait_for(lambda: owner.json("show", "3")["finished_at"], "the queue to empty", 120)
    runs = [owner.json("show", number) for number in "123"]
    assert [run["output"] for run in runs] == ["issues a\n", "issues b\n", "issues c\n"]
    assert runs[0]["finished_at"] <= runs[1]["started_at"] <= runs[1]["finished_at"] <= runs[2]["started_at"]
