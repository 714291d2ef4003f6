"""Starting processes apart from their parent, and ending whole trees of them."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from runbell.base.clock import awake_seconds

if TYPE_CHECKING:
    from psutil import Process

TERMINATE_GRACE_SECONDS = 3.0
# A process stuck in the kernel, or owned by another user, cannot be ended and must not hold the run open.
GIVE_UP_SECONDS = 15.0
_MOST_LISTINGS = 20
_PR_SET_CHILD_SUBREAPER = 36


def own_command(*arguments: str) -> list[str]:
    """Run a module of this installation. `-P` keeps a stray `runbell` folder from being imported."""
    return [sys.executable, "-P", "-m", *arguments]


def end_with_parent(end: Callable[[], object] = lambda: os._exit(0)) -> None:
    """For a child whose parent holds its standard input open."""
    # Moved aside: on Windows, whatever touches a pipe that is being read waits for that read.
    line = os.dup(0)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)

    def wait() -> None:
        os.read(line, 1)
        end()

    threading.Thread(target=wait, daemon=True).start()


def spawn_detached(
    argv: Sequence[str], *, log: Path, env: Mapping[str, str] | None = None
) -> subprocess.Popen[bytes]:
    def spawn(output: BinaryIO, flags: int = 0) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            argv,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd=log.anchor,
            env=env,
            start_new_session=True,
            creationflags=flags,
        )

    if sys.platform == "win32":
        from runbell.base.windows import open_log

        apart = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
        with open_log(log) as output:
            # A terminal or an agent may end all of its job when it closes, and may forbid leaving it.
            with suppress(PermissionError):
                return spawn(output, apart | subprocess.CREATE_BREAKAWAY_FROM_JOB)
            return spawn(output, apart)
    with log.open("ab") as output:
        return spawn(output)


def adopt_orphans() -> None:
    """Keep orphans among this process's `descendants`, so that none slips away. macOS has no way to."""
    if sys.platform == "win32":
        from runbell.base.windows import enter_job

        enter_job()
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def wait_reaping_orphans(child: subprocess.Popen[bytes]) -> int:
    while sys.platform == "linux" and child.returncode is None:
        pid, status = os.wait()
        if pid == child.pid:
            child.returncode = os.waitstatus_to_exitcode(status)
    return child.wait()


def _living(processes: Sequence["Process"]) -> list["Process"]:
    import psutil

    alive = []
    for process in processes:
        with suppress(psutil.Error):
            if process.status() != psutil.STATUS_ZOMBIE:
                alive.append(process)
    return alive


def descendants() -> list["Process"]:
    import psutil

    if sys.platform == "win32":
        from runbell.base.windows import others_in_job

        if (pids := others_in_job()) is not None:
            return list(_those_left(pids))
    return _living(psutil.Process().children(recursive=True))


def has_descendant_outside_group(group: int) -> bool:
    """Agents run each shell tool in a process group of its own."""
    for process in descendants():
        with suppress(ProcessLookupError):
            if os.getpgid(process.pid) != group:
                return True
    return False


def end_processes(find: Callable[[], Sequence["Process"]], at_once: bool = False) -> list[int]:
    """Ask, then force, until `find` finds none. Returns the ids of any that could not be ended."""
    import psutil

    began = awake_seconds()
    # Remembered, since a process drops out of `find` when the parent that led to it dies.
    asked: dict[Process, None] = {}
    # In order, parents first: git or a script would go on without a child that was ended before it.
    while alive := _living(list(asked | dict.fromkeys(find()))):
        waited = awake_seconds() - began
        if waited > GIVE_UP_SECONDS:
            return sorted(process.pid for process in alive)
        for process in alive:
            with suppress(psutil.Error):
                if at_once or waited > TERMINATE_GRACE_SECONDS:
                    process.kill()
                elif process not in asked:
                    process.terminate()
        asked = dict.fromkeys(alive)
        time.sleep(0.02)
    return []


def end_tree_of(child: subprocess.Popen[Any]) -> None:
    if child.poll() is None:
        import psutil

        with suppress(psutil.Error):
            process = psutil.Process(child.pid)
            tree = [process, *process.children(recursive=True)]
            end_processes(lambda: tree)
        child.poll()


def _reap_children() -> bool:
    """Collect those that have exited. True when none is left."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return True
    return False


def end_own_tree(marker: tuple[str, str]) -> list[int]:
    if sys.platform == "win32":
        return end_processes(descendants)
    if sys.platform != "linux":
        # By this supervisor's session too, since macOS hides the variables of Apple's own programs.
        return end_processes(lambda: [*descendants(), *find_strays(marker, os.getpid(), (0, float("inf")))])
    # Only the kernel's "no children" is proof: a listing misses a process that forks and exits meanwhile.
    while not _reap_children():
        if survivors := end_processes(descendants):
            return survivors
    return []


def find_strays(
    marker: tuple[str, str], session: int | None = None, lived: tuple[float, float] = (0, 0)
) -> list["Process"]:
    """Processes with the `marker` variable, the members of a dead leader's `session`, and their children.

    Process ids are reused, so the session counts only if a member has the marker or began while the
    leader `lived`.
    """
    import psutil

    name, value = marker
    marked, members, session_is_ours = [], [], False
    for process in _every_process():
        with suppress(psutil.Error, OSError, SystemError):  # psutil 7.2.2's `environ` raises that on a Mac
            in_session = os.name == "posix" and os.getsid(process.pid) == session
            if in_session:
                members.append(process)
                session_is_ours |= lived[0] <= process.create_time() <= lived[1]
            if process.environ().get(name) == value:
                marked.append(process)
                session_is_ours |= in_session
    found = {*marked, *(members if session_is_ours else ())}
    for process in list(found):
        with suppress(psutil.Error):
            found.update(process.children(recursive=True))
    return [process for process in found if process.pid != os.getpid()]


def _every_process() -> Iterator["Process"]:
    """Also those that begin meanwhile: one may start its children and exit before its own turn comes."""
    import psutil

    seen: set[int] = set()
    for _ in range(_MOST_LISTINGS):
        if not (new := set(psutil.pids()) - seen):
            return
        seen |= new
        yield from _those_left(sorted(new))


def _those_left(pids: Sequence[int]) -> Iterator["Process"]:
    import psutil

    for pid in pids:
        with suppress(psutil.Error):
            yield psutil.Process(pid)
