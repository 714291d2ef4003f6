import pytest

from runbell.app.requests import inputs, rehearsals
from runbell.app.tasks import index
from runbell.app.views import forecasts
from runbell.web.pages.editor import form_of
from runbell.web.pages.form_changes import keys_for
from tests.support import write

FILE = """\
---
schedule: [daily at 9:00]
engine: claude
notify:
  # the team's channel
  to: desktop
  on: [failure, change]  # not every day
permissions:
  preset: edit  # enough
  Deny-Commands:
    - make deploy  # never
  tools: {WebFetch: Deny}
verify: make test  # quick
fallback:
  - codex  # cheaper
mcp:
  slack: false  # too noisy
  docs:
    command: docs-server  # ours
    args: [--port, '80']
    environment: {A: b}
---
Look.
"""
DOCS = {"name": "docs", "address": "docs-server --port 80", "pairs": {"A": "b"}}


def saved(clock, changed, text=FILE):
    path = write(clock.user.tasks / "job.md", text)
    shown, written = form_of(clock.app, index.find_row(clock.app, "job", clock.now), text)
    keys, problems = keys_for(changed, shown, written, clock.app.settings.defaults)
    if problems := problems + rehearsals.problems(clock.app, "job", keys, clock.now, is_new=False):
        return [".".join(problem.key) for problem in problems]
    inputs.update(clock.app, "job", keys, clock.now, None)
    return path.read_text()


@pytest.mark.parametrize(
    ("changed", "old", "new"),
    [
        ({"notify.ping": "http://127.0.0.1/up"}, "every day\n", "every day\n  ping: http://127.0.0.1/up\n"),
        ({"permissions.preset": "read_only"}, "preset: edit", "preset: read_only"),
        ({"permissions.deny_commands": ["make deploy", "rm"]}, "# never\n", "# never\n    - rm\n"),
        ({"permissions.tools": {"WebFetch": "deny", "Task": "deny"}}, "Deny}", "Deny, Task: deny}"),
        ({"verify.command": "make all"}, "make test", "make all"),
        ({"verify.command": ""}, "verify: make test  # quick\n", ""),
        ({"schedule": ["manual"]}, "[daily at 9:00]", "[manual]"),
        ({"fallback": ["codex", "gemini"]}, "# cheaper\n", "# cheaper\n  - {engine: gemini}\n"),
        ({"mcp": [DOCS, {"name": "git", "address": None, "pairs": {}}]}, "b}\n", "b}\n  git: true\n"),
        ({"mcp": [DOCS | {"pairs": {"A": "c"}}]}, "environment: {A: b}", "env: {A: c}"),
    ],
)
def test_a_control_changes_only_its_own_part_of_the_file(clock, changed, old, new):
    assert saved(clock, changed) == FILE.replace(old, new)


@pytest.mark.parametrize(
    ("changed", "wrong"),
    [
        ({"worktree.base": "main"}, ["worktree.on"]),
        ({"worktree.on": True}, ["cwd"]),
        ({"verify.command": "", "verify.retries": "2"}, ["verify"]),
        ({"after.on": "failed"}, ["after"]),
        ({"mcp": [DOCS | {"address": None}]}, ["mcp"]),
        ({"mcp": [DOCS, DOCS]}, ["mcp"]),
        ({"fallback": ["codex a b c"]}, ["fallback"]),
        ({"prompt": " "}, ["prompt"]),
        (
            {"budget.usd": "x", "budget.tokens": "y", "timeout": "z", "schedule": ["soon"], "cwd": ["/gone"]},
            ["budget.tokens", "budget.usd", "cwd", "schedule", "timeout"],
        ),
    ],
)
def test_what_would_be_dropped_or_is_wrong_is_all_refused_at_once(clock, changed, wrong):
    assert sorted(saved(clock, changed)) == wrong
    assert (clock.user.tasks / "job.md").read_text() == FILE


def test_a_change_to_default_permissions_keeps_their_rest(clock):
    clock.configure('[defaults.permissions]\npreset = "edit"\ndeny_commands = ["a"]\nallow_dirs = ["/srv"]\n')

    text = saved(clock, {"permissions.allow_dirs": []}, "---\nschedule: manual\nengine: codex\n---\nLook.\n")

    assert "permissions: {preset: edit, deny_commands: [a]}" in text


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"window": "12:00-14:00"},
        {"until": "3h"},
        {"max_runs": "2"},
        {"max_runs_per_day": "1"},
        {"schedule": "daily at 9:00"},
    ],
)
def test_the_preview_has_the_times_that_next_has_after_saving(clock, keys):
    clock.configure('[defaults]\ntimezone = "Asia/Tokyo"\n')
    clock.save("job", schedule="every 50m")
    clock.now += 600
    keys = {"schedule": "every 50m"} | keys

    previewed = rehearsals.forecast(clock.app, "job", keys, clock.now, 5)[1]

    inputs.update(clock.app, "job", keys, clock.now, None)
    assert previewed.times == forecasts.forecast(clock.app, "job", clock.now).times != []
    assert previewed.timezone == "Asia/Tokyo"
