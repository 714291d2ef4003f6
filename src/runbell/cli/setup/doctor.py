"""`doctor`."""

import time

import click

from runbell.cli.common import current_home, json_option, open_app
from runbell.cli.output import clean, coloured, hint, print_json, say


@click.command("doctor")
@click.option(
    "--prove", is_flag=True, help="Also try each agent's permissions, with a scripted model: no tokens."
)
@click.option(
    "--report", is_flag=True, help="Print a report for a bug, with no secret, prompt or answer in it."
)
@json_option
def doctor_command(prove: bool, report: bool, as_json: bool) -> None:
    """Find what keeps tasks from running, and say how to fix it."""
    from runbell.app.setup.doctor import examine

    if report and as_json:
        raise click.UsageError("--report prints Markdown. Leave out --json.")
    findings = examine(current_home(), time.time())
    if prove:
        from runbell.app.setup import proof

        hint("Trying each agent's permissions, which takes up to a minute for each ...")
        findings += proof.prove(open_app())
    if report:
        from runbell.app.setup.doctor.report import bug_report

        say(bug_report(current_home(), findings))
        return
    errors = sum(finding.level == "error" for finding in findings)
    if as_json:
        print_json(findings)
    else:
        for finding in findings:
            about = " ".join(filter(None, (finding.topic, finding.subject)))
            text = f"{about}: {finding.message}" + (f"\n-> {finding.fix}" if finding.fix else "")
            click.echo(coloured(finding.level.ljust(7)) + clean(text).replace("\n", "\n" + " " * 9))
        has_notes = any(finding.level == "note" for finding in findings)
        say(
            f"\n{errors} to fix."
            if errors
            else "\nNothing is wrong." + (" But see the notes." if has_notes else "")
        )
    if errors:
        raise click.exceptions.Exit(1)
