"""The bundle in which a worker sends a run's commits."""

import os
from concurrent.futures import ThreadPoolExecutor

from runbell.cluster import commits, wire
from runbell.run.details import Details, Origin
from runbell.run.folder import RunFolder
from runbell.run.spec import Result


def test_a_request_that_is_repeated_while_it_is_being_answered_succeeds(clock, user):
    user.git("init", "-q", "-b", "main")
    commit = user.commit("large", {"large": os.urandom(2_000_000).hex()})
    (folder := RunFolder(user.user_home / "run" / "1")).create()
    details = Details(origin=Origin(str(user.project), "", None, "main", commit))
    folder.write_result(Result(status="completed", finished_at=0, commit=commit, details=details))
    asked = wire.Pack(wire.Attempt("0" * 16, "1-00000000/1", 0), [], must_be_related=False)
    commits.bundle_in(folder).with_suffix(".bundle.lock").touch()  # as a power cut leaves it

    with ThreadPoolExecutor() as threads:
        answers = list(threads.map(commits.pack, [folder] * 3, [asked] * 3))

    assert answers == [wire.Packed(commits.bundle_in(folder).stat().st_size)] * 3
    assert commit in user.git("bundle", "list-heads", commits.bundle_in(folder))
