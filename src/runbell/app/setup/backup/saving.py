"""Making a backup, while the daemon and runs go on."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

import msgspec
from tomlkit.exceptions import TOMLKitError

from runbell.app.context import App
from runbell.app.edits import authority, task_files
from runbell.app.edits.authority import Action
from runbell.app.setup.backup import archive
from runbell.app.setup.backup.archive import Manifest
from runbell.app.setup.backup.secrets import Remover
from runbell.app.views.task_views import catch_up
from runbell.base.environment import read_env_file
from runbell.base.errors import BadInput, RunbellError
from runbell.base.home import Home
from runbell.notify.phones.link import read_link
from runbell.store import approvals, copies, task_rows
from runbell.store.database import (
    Database,
    copy_database,
    damaged,
    integrity_faults,
    open_database,
    to_json,
    transaction,
)
from runbell.task.included import may_hold_secrets
from runbell.task.names import is_task_file


def back_up(app: App, file: Path, now: float, *, with_secrets: bool = False) -> Manifest:
    home = app.home
    if with_secrets:
        authority.permit(app, Action.BACK_UP_SECRETS)
    archive.check_replaceable(file := Path(os.path.realpath(file)))
    # In the home, which is private: the copy holds secrets at first.
    with tempfile.TemporaryDirectory(prefix=".backup-", dir=home.root) as folder:
        database = Path(folder, home.database.name)
        files = _snapshot(app, database, file, now)
        with closing(open_database(database)) as db:
            if faults := integrity_faults(db):
                raise damaged(home.database, faults[0])
            copies.drop_what_is_live(db)
            left_out = [] if with_secrets else _remove_secrets(app, files, db)
            copies.compact(db)
        if home.oauth.exists():  # a copy of a token that is renewed would soon be void
            left_out.append("Each MCP server with OAuth needs `runbell authorize TASK`.")
        manifest = Manifest(archive.FORMAT, now, list(files), with_secrets, left_out)
        archive.write(file, manifest, database, files)
    return manifest


def _snapshot(app: App, database: Path, backup: Path, now: float) -> dict[str, bytes]:
    """The files, and the database as it was at the same moment. Slots wait only while memory is read."""
    home = app.home

    def read(*places: Path) -> dict[str, bytes]:
        found = (file for place in places for file in _files_in(app, place) if file.resolve() != backup)
        return {file.relative_to(home.root).as_posix(): file.read_bytes() for file in found}

    with closing(open_database(home.database)) as reader:
        with task_files.editing(app):
            catch_up(app, now)
            files = read(*archive.settings_of(home), *archive.secrets_of(home), home.prompts, home.tasks)
            with transaction(app.db):  # a run's notes are written in the transaction that records it
                files |= read(home.memory)
                copies.hold_still(reader)
        copy_database(reader, database)
    return files


def _files_in(app: App, place: Path) -> Iterator[Path]:
    """A link stands for what it leads to. Hidden files, such as a `.git`, are not Runbell's."""
    if place.name != place.name.encode(errors="replace").decode():
        app.remarks.append(f"{str(place)!a} is left out, since its name is not UTF-8.")
    elif place.is_file():
        yield place
    elif place.is_dir():
        if place.resolve() not in (parent.resolve() for parent in place.parents):
            for entry in sorted(place.glob("[!.]*")):
                yield from _files_in(app, entry)
    elif place.is_symlink():
        app.remarks.append(f"{place} is left out, since it is a link that leads nowhere.")


def _remove_secrets(app: App, files: dict[str, bytes], db: Database) -> list[str]:
    """Returns what must be set again."""
    home, remover = app.home, Remover()
    _meet_secret_files(home, remover)
    for name, data in list(files.items()):
        path = home.root / name
        if path in archive.secrets_of(home):
            del files[name]
        elif path.is_relative_to(home.prompts) and may_hold_secrets(Path(name)):
            remover.left_out.append(f"{name}: left out, as it may hold a key.")
            del files[name]
        else:
            try:
                files[name] = _without_secret_keys(home, name, data, remover)
            except (BadInput, TOMLKitError, UnicodeDecodeError):
                app.remarks.append(f"{name} has an error, so it is saved with any secret that it holds.")
    with transaction(db):
        _remove_from_rows(db, remover)
        copies.replace_everywhere(db, remover.replacements)
    files |= {name: remover.from_text(data, name) for name, data in files.items()}
    return remover.left_out


def _meet_secret_files(home: Home, remover: Remover) -> None:
    """They are left out whole, but a run may have printed what is in them."""
    with suppress(RunbellError):
        if variables := read_env_file(home.env):
            remover.meet_variables(variables)
            remover.left_out.append(f"env: `runbell env set` for {', '.join(variables)}.")
    with suppress(RunbellError):
        if link := read_link(home):
            remover.meet_variables({"PHONE_SECRET": link.secret, "ADDRESS_SECRET": link.address})
            remover.left_out.append("The phone needs `runbell notify link`.")
    if home.token.is_file():
        remover.meet_variables({"TOKEN": home.token.read_text(errors="replace").strip()})


def _without_secret_keys(home: Home, name: str, data: bytes, remover: Remover) -> bytes:
    path = home.root / name
    if path in archive.settings_of(home):
        text = data.decode("utf-8-sig")
        cleaned = remover.from_config(text, name if path == home.config else None)
    elif path.parent == home.tasks and is_task_file(path.name) and b"---" in data:
        cleaned = remover.from_task_file(text := data.decode(), name)
    else:
        return data
    return data if cleaned == text else cleaned.encode()


def _remove_from_rows(db: Database, remover: Remover) -> None:
    for row in copies.every_task(db):
        if made_up := row.progress.webhook_secret:
            remover.meet_variables({"WEBHOOK_SECRET": made_up})
            remover.left_out.append(f"{row.name}: {archive.NEEDS_WEBHOOK_SECRET}")
        row.progress.webhook_secret = None
        if row.parsed.definition:
            row.parsed.definition = to_json(remover.from_keys(msgspec.json.decode(row.parsed.definition)))
        task_rows.save(db, row)
    for request in approvals.requests(db).values():
        changes = [(key, remover.from_value(value, key)) for key, value in request.changes]
        approvals.put_request(db, msgspec.structs.replace(request, changes=changes))
