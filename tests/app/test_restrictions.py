"""A restriction in the settings does not vanish by accident."""

import pytest

from runbell.app.configuring import change_config
from runbell.app.requests import inputs, run_control
from runbell.app.runs import retention
from runbell.app.setup.doctor import examine
from runbell.base.errors import BadInput
from runbell.store import notices

STRICT = (
    'keep_runs = 5000\nkeep_logs_days = 400\n[defaults]\npermissions = "read_only"\nnotify = ["desktop"]\n'
)
DAY = 86400


@pytest.fixture
def dotfile(clock):
    """The target of a linked config.toml, in a home that has one old run."""
    clock.save("script")
    run_control.run_now(clock.app, "script", clock.now)
    clock.run_through(None)
    (target := clock.user.user_home / "dotfiles.toml").write_text(STRICT)
    clock.app.home.config.symlink_to(target)
    clock.restart()
    clock.user.save("job", "Look.", engine="codex", schedule="daily at 9:00")
    return target


def keeps_old_logs(clock):
    retention.prune_logs(clock.app, next(clock.app.home.runs.iterdir()).stat().st_mtime + 100 * DAY)
    return bool(list(clock.app.home.runs.iterdir()))


def doctors_errors(clock):
    return " ".join(each.message for each in examine(clock.app.home, clock.now) if each.level == "error")


@pytest.mark.parametrize(
    ("accident", "cause"),
    [
        (lambda target, link: target.rename(target.with_name("elsewhere")), "It is a link to"),
        (lambda target, link: target.write_text(""), "is empty"),
        (lambda target, link: target.write_bytes(bytes(80)), "is empty"),
        (lambda target, link: link.unlink(), "is gone"),
    ],
    ids=["moved", "emptied", "zeroed", "removed"],
)
def test_settings_that_vanish_block_tasks_and_pruning(clock, dotfile, accident, cause):
    accident(dotfile, clock.app.home.config)
    clock.restart()

    clock.tick("09:00")

    assert (clock.task("job")["state"], clock.runs("job")) == ("invalid", [])
    assert cause in clock.task("job")["error"]
    assert cause in doctors_errors(clock)
    assert keeps_old_logs(clock)
    with pytest.raises(BadInput, match=cause):
        change_config(clock.app.home, ("max_concurrent",), "2")


def test_deleting_the_copy_says_that_no_settings_are_meant(clock, dotfile):
    dotfile.write_text("")
    clock.app.home.accepted_config.unlink()
    clock.app.reload_settings()
    assert clock.task("job")["state"] == "active"


def test_a_sudden_loosening_is_told_once_and_holds_pruning_for_a_day(clock, dotfile):
    dotfile.write_text("keep_runs = 5000\n")  # cut short
    clock.restart()
    clock.tick()
    clock.tick("08:30")

    (notice,) = notices.recent(clock.app.db, 10)
    assert (notice.address, "`defaults.permissions`, `keep_logs_days`" in notice.body) == ("desktop", True)
    assert "has become looser" in doctors_errors(clock)
    assert "has become looser" in clock.user("list").stderr
    assert keeps_old_logs(clock)

    clock.user.save("job")
    clock.tick("2030-01-08T08:01")
    clock.app.reload_settings()
    assert (clock.app.settings.warning, keeps_old_logs(clock)) == (None, False)


def test_nothing_is_told_of_a_tightening_a_repair_or_a_change_through_runbell(clock, dotfile):
    def warning_after(change):
        change()
        clock.app.reload_settings()
        return clock.app.settings.warning

    tighter = STRICT + "worktree = true\n"
    assert not warning_after(lambda: dotfile.write_text(tighter))
    assert "`defaults.worktree`" in warning_after(lambda: dotfile.write_text(STRICT))
    assert warning_after(lambda: change_config(clock.app.home, ("language",), "ja"))
    assert not warning_after(lambda: dotfile.write_text(tighter))
    assert not warning_after(lambda: change_config(clock.app.home, ("defaults", "permissions"), "full"))


def test_an_env_file_whose_link_leads_nowhere_blocks_the_run(clock):
    clock.app.home.env.symlink_to(clock.user.user_home / "away")
    clock.save("job", schedule="once")
    clock.run_through(None)
    assert clock.story() == ["08:00 blocked: auth"]


@pytest.mark.parametrize(
    ("keys", "denied"),
    [
        ({"permissions": {"deny_commands": ["rm"]}}, ("rm",)),
        ({"permissions.deny_commands": ["rm"]}, ("rm",)),
        ({"permissions.questions": True}, ("make",)),
    ],
)
def test_a_rule_without_a_preset_keeps_the_default_one(clock, keys, denied):
    clock.configure('[defaults]\npermissions = {preset = "read_only", deny_commands = ["make"]}\n')
    clock.user.save("old", "Look.", engine="codex")
    new = {"schedule": "manual", "prompt": "Look.", "engine": "codex"}

    (created,) = inputs.create(clock.app, "new", new | keys, clock.now)
    (updated,) = inputs.update(clock.app, "old", keys, clock.now, None)

    for row in (created, updated):
        assert (row.task.rules.preset, row.task.rules.deny_commands) == ("read_only", denied)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('opencode_permission = {bash = "deny"}', 'opencode_permission = {bash = "allow"}'),
        ('[worker]\nengines = ["codex"]', '[worker]\nengines = ["codex", "shell"]'),
        ('[worker]\nallow_dirs = ["/a"]', '[worker]\nallow_dirs = ["/"]'),
    ],
)
def test_a_loosened_entry_is_told_even_after_a_typing_mistake(clock, before, after):
    clock.configure(strict := f"max_concurrent = 2\n{STRICT}{before}\n")
    clock.configure(strict.replace("[defaults]", '[defaults]\ntimeout = "soon"'))
    change_config(clock.app.home, ("max_concurrent",), None)
    clock.configure(strict)
    assert not clock.app.settings.warning
    clock.configure(f"{STRICT}{after}\n")
    assert clock.app.settings.warning


def test_check_warns_of_a_file_whose_rules_replace_a_tighter_default(clock):
    clock.configure(STRICT)
    clock.user.save("job", "Look.", engine="codex", permissions="{deny_commands: [rm]}")
    assert "Add `preset: read_only`" in clock.user("check").stdout
