"""Printing. Colour only in a terminal, and text from users and agents never controls it."""

import re
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from operator import getitem

import click

from runbell.base.text import COLOUR_CODE, CONTROL

_COLOURS = {
    **dict.fromkeys(("active", "completed", "delivered", "ok"), "green"),
    **dict.fromkeys(("failed", "invalid", "blocked", "unknown", "error"), "red"),
    **dict.fromkeys(
        ("paused", "needs_approval", "pending", "skipped", "overdue", "denied", "warning", "waiting"),
        "yellow",
    ),
    "running": "cyan",
}


def clean(text: object) -> str:
    if (plain := str(text)).isprintable():
        return plain
    plain = re.sub(r"\r(?=\n|\Z)", "", re.sub(COLOUR_CODE, "", plain))
    return re.sub(CONTROL, lambda match: ascii(match[0])[1:-1], plain)


def one_line(text: object, limit: int = 100) -> str:
    line = " ".join(clean(text).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def coloured(text: str) -> str:
    """By its first word, where that is a state or a status."""
    colour = _COLOURS.get(text.partition(" ")[0].rstrip(":,"))
    return click.style(text, fg=colour) if colour else text


def say(text: object = "") -> None:
    click.echo(clean(text))


def hint(text: object) -> None:
    """Asides go to standard error, so that a pipe gets only what was asked for."""
    click.secho(clean(text), dim=True, err=True)


def warn(text: object) -> None:
    click.echo(click.style("Warning: ", fg="yellow") + clean(text), err=True)


def complain(text: object) -> None:
    click.echo(click.style("Error: ", fg="red") + clean(text), err=True)


def print_json(value: object, *, indent: int = 2) -> None:
    import msgspec

    text = msgspec.json.format(msgspec.json.encode(value), indent=indent).decode()
    # JSON lets these through unescaped, and a terminal would act on them.
    click.echo(re.sub(CONTROL, lambda match: f"\\u{ord(match[0]):04x}", text))


def print_diff(text: str) -> None:
    colours = {"+": "green", "-": "red", "@": "cyan"}
    click.echo("\n".join(click.style(line, fg=colours.get(line[:1])) for line in clean(text).split("\n")))


def print_fields(fields: Iterable[tuple[str, object]]) -> None:
    """Labelled values, leaving out the empty ones."""
    shown = [(label, clean(value)) for label, value in fields if value not in (None, "", [])]
    width = max(len(label) for label, _ in shown) + 2
    for label, value in shown:
        text = coloured(value) if label in ("State", "Status") else value
        click.echo(click.style(label.ljust(width), dim=True) + text.replace("\n", "\n" + " " * width))


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[object]], *, states: Sequence[int] = ()
) -> None:
    """`states` are the columns to colour. In a terminal the widest columns are cut to fit."""
    table = [headings, *([str(cell or "") for cell in row] for row in rows)]
    # By column, and each text once, since most repeat.
    columns = [
        {cell: one_line(cell, 200) if cell else "-" for cell in {*each}} for each in zip(*table, strict=True)
    ]
    widths = [max(map(_width, column.values())) for column in columns]
    if is_terminal := sys.stdout.isatty():
        import shutil

        room = shutil.get_terminal_size().columns - 2 * (len(widths) - 1)
        while sum(widths) > room and max(widths) > 12:
            widths[widths.index(max(widths))] -= 1
    for number, (column, width) in enumerate(zip(columns, widths, strict=True)):
        for cell, text in column.items():
            fitted = _fit(text, width)
            column[cell] = coloured(fitted) if is_terminal and number in states else fitted
    lines = ["  ".join(map(getitem, columns, row)).rstrip() for row in table]
    click.echo("\n".join([click.style(lines[0], bold=True), *lines[1:]]))


def when(moment: str | None) -> str | None:
    """An ISO time as people read it, in its own offset."""
    if not moment:
        return None
    parsed = datetime.fromisoformat(moment)
    return f"{parsed:%a %Y-%m-%d %H:%M}" + (f":{parsed:%S}" if parsed.second else "")


def relative(moment: str, now: float) -> str:
    return from_now(datetime.fromisoformat(moment).timestamp() - now)


def from_now(seconds: float) -> str:
    from runbell.timing.durations import brief_duration

    length = brief_duration(timedelta(seconds=abs(seconds)))
    return f"in {length}" if seconds > 0 else f"{length} ago"


def outcome(status: str | None, reason: str | None, is_waiting: bool = True) -> str | None:
    """A question is no failure to a person. A task's latest run can have had no reply."""
    if reason == "question":
        return "waiting for you" if is_waiting else "answered"
    return f"{status}: {reason}" if reason else status


def _width(text: str) -> int:
    if text.replace("…", "").isascii():  # loading the tables takes a quarter of a command's time
        return len(text)
    from wcwidth import width

    return width(text)


def _fit(text: str, width: int) -> str:
    while (used := _width(text)) > width:
        text = text.removesuffix("…")[:-1] + "…"
    return text + " " * (width - used)
