"""Room on a disk."""

import errno
from pathlib import Path

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)
_ONE_CHANGE_BYTES = 256 * 1024


def has_room(folder: Path) -> bool:
    """For one change. Found by trying, since a quota or a read-only disk does not show as a lack of space."""
    import tempfile

    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            file.write(bytes(_ONE_CHANGE_BYTES))
    except OSError:
        return False
    return True
