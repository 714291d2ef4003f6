"""A file as it was on disk, where git's copy has other line endings or is a pointer to LFS."""

import hashlib
import re
from pathlib import Path

from runbell.base.git import Git
from runbell.run.snapshot.state import Entries
from runbell.run.snapshot.store import Store, blobs_of, check_size, narrowed

_SIZE_ON_DISK = re.compile(r"([^\0]+)\0(?:  .*\n)*?  size: (\d+).*\n?")
_LFS_POINTER = re.compile(rb"version https://git-lfs\S+\noid sha256:([0-9a-f]{64})\n")


def originals(store: Store, index: Git, borrowed: Entries) -> Entries:
    """Those of `borrowed` that git still has. Its `index` knows how long each was on disk."""
    if not borrowed:
        return {}
    listing = index("ls-files", "--debug", "-z", *narrowed(borrowed))
    on_disk = {path: int(size) for path, size in _SIZE_ON_DISK.findall(listing) if path in borrowed}
    check_size(on_disk)
    in_git = store.sizes(blobs_of(borrowed))
    found: Entries = {}
    for path, (entry, *_) in borrowed.items():
        if entry.blob in in_git:
            size = on_disk.get(path)
            if size and size != in_git[entry.blob]:
                entry = entry._replace(blob=store.write(_converted(store, store.read(entry.blob))))
            found[path] = (entry,)
    return found


def _converted(store: Store, content: bytes) -> bytes:
    if not (pointer := _LFS_POINTER.match(content)):
        return re.sub(rb"\r?\n", b"\r\n", content)
    name = pointer[1].decode()
    file = Path(store.repository.common_dir, "lfs", "objects", name[:2], name[2:4], name)
    large = file.read_bytes() if file.is_file() else b""
    return large if hashlib.sha256(large).hexdigest() == name else content
