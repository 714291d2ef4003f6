"""`usage`."""

import time
from typing import Any

import click

from runbell.cli.common import json_option, open_app, optional_name_argument
from runbell.cli.output import hint, print_json, print_table, say

_GROUPINGS = ("task", "engine", "day")


@click.command("usage")
@optional_name_argument
@click.option("--days", type=click.IntRange(1, 400), default=30, show_default=True)
@click.option("--by", type=click.Choice(_GROUPINGS), multiple=True, help="Add up by this alone. Repeatable.")
@json_option
def usage_command(name: str | None, days: int, by: tuple[str, ...], as_json: bool) -> None:
    """Show tokens and cost, by task, engine and day."""
    from runbell.app.runs import spending
    from runbell.app.views import run_views

    app, now = open_app(), time.time()
    run_views.take_in_results(app, now)
    if as_json:
        print_json(spending.usage_report(app, now, days=days, by=by or _GROUPINGS, task=name))
        return
    if not (total := spending.usage_report(app, now, days=days, by=(), task=name)):
        say(f"No agent has run in the last {days} days.")
        return
    for grouping in [by] if by else [(each,) for each in _GROUPINGS]:
        report = spending.usage_report(app, now, days=days, by=grouping, task=name)
        rows = [[*(each[key] for key in grouping), *_figures(each)] for each in report]
        print_table((*map(str.upper, grouping), "RUNS", "TOKENS IN", "CACHED", "OUT", "COST"), rows)
        say()
    say(f"In {days} days: {total[0]['runs']:,} runs, {total[0]['tokens']:,} tokens, cost {_cost(total[0])}.")
    if total[0]["cost_is_estimate"]:
        hint("~ marks an estimate from list prices. A subscription is billed otherwise.")


def _figures(usage: dict[str, Any]) -> list[str]:
    return [
        *(f"{usage[name]:,}" for name in ("runs", "input_tokens", "cached_tokens", "output_tokens")),
        _cost(usage),
    ]


def _cost(usage: dict[str, Any]) -> str:
    if (cost := usage["cost_usd"]) is None:
        return "unknown"
    unknown = f" + {count} unknown" if (count := usage["runs_of_unknown_cost"]) else ""
    about = "~" if usage["cost_is_estimate"] else ""
    return f"{about}${cost:,.{2 if cost >= 1 else 4}f}{unknown}"
