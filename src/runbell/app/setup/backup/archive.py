"""The backup's file: a ZIP of the home's files under their own names, and a list of them."""

import os
import tempfile
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

import msgspec

from runbell.base.errors import BadInput, RunbellError
from runbell.base.files import sync_file, sync_folder
from runbell.base.home import Home

FORMAT = 1
NEEDS_WEBHOOK_SECRET = "its webhook needs a new secret from `runbell webhook`."
_MANIFEST = "runbell-backup.json"
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
# What a changed byte can make `zipfile` raise. RuntimeError is for a member that seems to be encrypted.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError, msgspec.DecodeError)
_CLASH = (FileExistsError, IsADirectoryError, NotADirectoryError)


class _Format(msgspec.Struct, frozen=True):
    format: int


class Manifest(_Format, frozen=True):
    made_at: float
    files: list[str]  # besides the database
    has_secrets: bool
    left_out: list[str]  # what must be set again


def folders_of(home: Home) -> tuple[Path, ...]:
    return home.prompts, home.memory, home.tasks


def settings_of(home: Home) -> tuple[Path, ...]:
    return home.config, home.accepted_config


def secrets_of(home: Home) -> tuple[Path, ...]:
    return home.env, home.token, home.phone


def check_replaceable(file: Path) -> None:
    if file.is_dir():
        raise BadInput(f"{file} is a folder. Name a file, such as {file / 'runbell.zip'}.")
    if not file.parent.is_dir():
        raise BadInput(f"The folder {file.parent} does not exist. Create it, or name another.")
    if file.exists() and not (file.is_file() and (not file.stat().st_size or _is_backup(file))):
        raise BadInput(f"{file} exists and is no backup of Runbell's. Choose another name.")


def write(file: Path, manifest: Manifest, database: Path, files: Mapping[str, bytes]) -> None:
    """An earlier backup there is replaced only by a whole one."""
    with tempfile.TemporaryDirectory(prefix=".runbell-", dir=file.parent) as folder:
        (draft := Path(folder, file.name)).touch(0o600)
        with draft.open("wb") as stream:
            with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                archive.writestr(_MANIFEST, msgspec.json.encode(manifest))
                archive.write(database, database.name)
                for name, data in files.items():
                    archive.writestr(name, data)
            stream.flush()
            sync_file(stream.fileno())
        draft.replace(file)
    sync_folder(file.parent)


def unpack(file: Path, into: Home) -> Manifest:
    """Raises unless all of it is there, with the checksums that it was written with."""
    try:
        with zipfile.ZipFile(file) as archive:
            # These would come out as an OSError, and look like a fault of the disk.
            if any(each.header_offset < 0 or each.compress_type not in _METHODS for each in archive.filelist):
                raise ValueError("its list of contents is garbled")
            listed = archive.read(_MANIFEST)
            if msgspec.json.decode(listed, type=_Format).format > FORMAT:
                raise newer(file)
            manifest = msgspec.json.decode(listed, type=Manifest)
            if stray := next((name for name in manifest.files if not _belongs(into, name)), None):
                raise ValueError(f"it holds {stray!r}")
            archive.extractall(into.root, [into.database.name, *manifest.files])
    except _CLASH:
        raise damaged(file, "it holds a file and a folder of one name") from None
    except _DAMAGE as error:
        raise damaged(file, str(error).strip("\"'") or "it is cut short") from None
    return manifest


def damaged(file: Path, cause: str) -> RunbellError:
    return BadInput(
        f"{file} is damaged, or is no backup of Runbell's ({cause}). Nothing was restored. Use another."
    )


def newer(file: Path) -> RunbellError:
    return BadInput(f"{file} was made by a newer Runbell. Nothing was restored. Upgrade Runbell first.")


def _is_backup(file: Path) -> bool:
    try:
        with zipfile.ZipFile(file) as archive:
            return _MANIFEST in archive.namelist()
    except _DAMAGE:
        return False


def _belongs(home: Home, name: str) -> bool:
    path = Path(os.path.normpath(home.root / name))
    is_known = path in (*settings_of(home), *secrets_of(home)) or set(folders_of(home)) & set(path.parents)
    return bool(is_known) and path.relative_to(home.root).as_posix() == name
