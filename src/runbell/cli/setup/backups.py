"""Commands that save a home as one file, and put it back."""

import time
from pathlib import Path

import click

from runbell.base.home import short_path
from runbell.cli.common import current_home, json_option, open_app
from runbell.cli.output import hint, print_json, say, warn, when
from runbell.cli.waiting import waiting


@click.command("backup")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--secrets", is_flag=True, help="Also save keys, tokens and notification addresses.")
@json_option
def backup_command(file: Path, secrets: bool, as_json: bool) -> None:
    """Save tasks, prompts, settings, memory and history in one file."""
    from runbell.app.setup.backup.saving import back_up

    app = open_app()
    with waiting("Saving"):
        manifest = back_up(app, file.expanduser(), time.time(), with_secrets=secrets)
    for remark in app.remarks:
        warn(remark)
    if as_json:
        path = str(file.expanduser().absolute())
        print_json({"path": path, "secrets": secrets, "left_out": manifest.left_out, "warnings": app.remarks})
        return
    say(f"Saved {short_path(app.home.root)} in {file}")
    if secrets:
        hint("It holds your keys, and is not encrypted.")
    elif manifest.left_out:
        hint("Secrets are left out, and a restore lists what to set again. --secrets saves them too.")


@click.command("restore")
@click.argument("file", type=click.Path(path_type=Path, exists=True, dir_okay=False))
@json_option
def restore_command(file: Path, as_json: bool) -> None:
    """Fill a new home from a backup, or replace a damaged database."""
    from runbell.app.setup.backup.restoring import restore
    from runbell.base.clock import iso, machine_zone_name

    home = current_home()
    with waiting("Restoring"):
        manifest, tasks, runs, damaged, goals = restored = restore(home, file, time.time())
    made_at = iso(manifest.made_at, machine_zone_name())
    left_out = restored.left_out
    if as_json:
        facts = {
            "home": str(home.root),
            "made_at": made_at,
            "tasks": tasks,
            "runs": runs,
            "left_out": left_out,
            "goals": goals,
        }
        print_json(facts | {"damaged_database": damaged and str(damaged)})
        return
    say(f"Restored {short_path(home.root)} from the backup of {when(made_at)}.")
    say(f"Tasks: {tasks:,}. Runs: {runs:,}.")
    if damaged:
        say(f"Only the database was replaced. The damaged one is now {short_path(damaged)}.")
    if left_out:
        say("\n  ".join(["The backup has no secrets. To be set again:", *left_out]))
    for name in goals:
        warn(
            f"The goal {name} will go on, without counting any steps or spending since the backup. "
            f"If it has ended since, use `runbell disable {name}`."
        )
    hint("Slots up to now are skipped. Once no other copy of this home is running, use `runbell start`.")
