"""The copies that sync tools leave beside a file when two machines have changed it."""

import re
from pathlib import Path

# What each adds to the name. A person might too, so these count only beside their original.
_ENDINGS = (
    r" [2-9]",  # iCloud
    r" ?\(\d{1,2}\)",  # Google Drive, MEGA, Box
    r" ?[(\[][^()\[\]]*(?i:conflict)[^()\[\]]*[)\]]",  # Obsidian, Dropbox, Seafile, pCloud, Proton Drive
    r"_conflict-\d{8}-\d+",  # ownCloud
    r"\.(?i:conflict)\d*",  # Resilio, rclone
    r"_[^_]+_[A-Z][a-z]{2}-\d\d-\d+-\d{4}_\w*Conflict(?:_\d+)?",  # Synology
    r"-(?:DESKTOP|LAPTOP)-[A-Z0-9]{7,8}(?:-\d+)?",  # OneDrive adds the computer's name
    r"-[^-]*(?:MacBook|iMac|Mac[ -]mini)[\w ()-]*",
)
_COPY = re.compile(f"(.+?)(?:{'|'.join(_ENDINGS)})")


def original_of(path: Path) -> Path | None:
    """The file of which it would be a copy, going by its name."""
    found = _COPY.fullmatch(path.stem)
    return path.with_name(f"{found[1]}{path.suffix}") if found else None
