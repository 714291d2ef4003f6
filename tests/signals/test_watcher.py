"""Noticing a change in a folder."""

import queue
import shutil

from runbell.daemon.watcher import FoldersWatcher
from tests.support import write


def test_an_edit_in_place_names_its_folder_also_once_that_was_replaced(tmp_path):
    edited, other = (write(tmp_path / name / "é.md").parent for name in ("one", "two"))
    news = queue.SimpleQueue()
    watcher = FoldersWatcher({edited, other}, news.put)

    def told(count):
        return {news.get(timeout=30) for _ in range(count)}

    assert told(2) == {edited, other}  # for what changed before the watch was in place
    (edited / "é.md").write_text("edited")
    assert told(1) == {edited}
    shutil.rmtree(edited)
    edited.mkdir()
    assert told(3) == {edited, other}
    (edited / "new.md").touch()
    assert told(1) == {edited}
    watcher.close()
    watcher.close()
