"""Recording a large checkout before and after a run."""

import shutil
import subprocess
import time
from collections.abc import Iterator

from bench.stage import percentile, stage
from runbell.run.branches import Branches
from runbell.run.folder import RunFolder
from runbell.run.repository import Repository
from runbell.run.snapshot import state
from runbell.run.snapshot.taking import take_after, take_before

_FILES, _IN_A_FOLDER, _ROUNDS = 50_000, 50, 11


def snapshot() -> Iterator[str]:
    with stage() as scene:
        top, env, folder = scene.folder.resolve() / "project", scene.env, RunFolder(scene.home / "attempt")
        files = [top / f"part-{number // _IN_A_FOLDER}" / f"file-{number}.txt" for number in range(_FILES)]
        for file in files:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(f"{file.name}\n" * 20)
        time.sleep(1)  # git reads again any file that is as new as its index
        git = ["git", "-c", "user.name=A", "-c", "user.email=a@example.com", "-c", "gc.auto=0"]
        for command in ("init -q", "add .", "commit -qm first", "gc -q"):
            subprocess.run([*git, *command.split()], cwd=top, env=env, check=True)
        for case, edited in (("unchanged", []), ("20 edited before and 20 by the run", files[::1250])):
            before, after = [], []
            for number in range(_ROUNDS):
                for file in edited[:20]:
                    file.write_text(f"the person's {number}\n")
                began = time.perf_counter()
                repository = Repository.at(top, env)
                branches = Branches.now(repository, (head := repository.head(env)).ref, env)
                take_before(folder, repository, head, env, scene.home)
                before.append(time.perf_counter() - began)
                for file in edited[20:]:
                    file.write_text(f"the run's {number}\n")
                began = time.perf_counter()
                taken = state.load(folder)
                assert taken
                assert not branches.news(env)
                take_after(folder, taken, env)
                after.append(time.perf_counter() - began)
                assert len(taken.change.after.files if taken.change else ()) == len(edited[20:])
                shutil.rmtree(folder.path)
            yield (
                f"A snapshot of {_FILES:,} files, {case}: "
                f"{1000 * percentile(before, 50):.0f} ms before a run, "
                f"{1000 * percentile(after, 50):.0f} ms after it"
            )
