"""What Windows has in place of process groups, links and files that are only added to."""

import os
import sys
from pathlib import Path
from typing import BinaryIO

assert sys.platform == "win32"

import _winapi  # noqa: E402
import msvcrt  # noqa: E402

import ntsecuritycon  # noqa: E402
import win32api  # noqa: E402
import win32file  # noqa: E402
import win32job  # noqa: E402

_job = None


def enter_job() -> None:
    """No process that this one starts can leave the job, and all of them end when this one does."""
    global _job
    _job = win32job.CreateJobObject(None, "")
    limits = win32job.QueryInformationJobObject(_job, win32job.JobObjectExtendedLimitInformation)
    limits["BasicLimitInformation"]["LimitFlags"] = win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
    win32job.SetInformationJobObject(_job, win32job.JobObjectExtendedLimitInformation, limits)
    win32job.AssignProcessToJobObject(_job, win32api.GetCurrentProcess())
    _job = _job.Detach()  # or Python would close it on its way out, and lose its exit code


def others_in_job() -> list[int] | None:
    """Their ids. None if this process has entered no job."""
    if _job is None:
        return None
    members = win32job.QueryInformationJobObject(_job, win32job.JobObjectBasicProcessIdList)
    return [pid for pid in members if pid != os.getpid()]


def open_log(path: Path) -> BinaryIO:
    """A child that inherits an ordinary handle writes over whatever others have added since."""
    access = ntsecuritycon.FILE_APPEND_DATA | ntsecuritycon.FILE_READ_ATTRIBUTES | ntsecuritycon.SYNCHRONIZE
    sharing = win32file.FILE_SHARE_READ | win32file.FILE_SHARE_WRITE | win32file.FILE_SHARE_DELETE
    handle = win32file.CreateFile(str(path), access, sharing, None, win32file.OPEN_ALWAYS, 0, None)
    return open(msvcrt.open_osfhandle(handle.Detach(), os.O_APPEND), "ab")


def link(place: Path, target: Path) -> None:
    """A symbolic link would need an administrator. A file on another drive can only be copied."""
    import shutil

    if target.is_dir():
        _winapi.CreateJunction(str(target), str(place))
    elif target.exists():
        try:
            place.hardlink_to(target)
        except OSError:
            shutil.copy2(target, place)
