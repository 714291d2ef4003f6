import pytest

from tests.machines.desktop import desktop_of
from tests.support import is_alive, wait_for


@pytest.mark.slow
def test_a_worker_stays_awake_until_its_run_ends(site):
    worker = site.add_worker("one", start=False)
    with desktop_of(worker) as asked:
        worker.start()
        site.wait_online()
        site.hold()
        ((holder, _),) = wait_for(lambda: asked, "the desktop to be asked")
        assert is_alive(holder)
        worker.release()
        wait_for(lambda: not is_alive(holder), "the lock to be dropped")
