import os
from pathlib import Path

import pytest

from runbell.base.errors import BadInput
from runbell.task.file import fan_out, parse_task, read_task_text
from runbell.task.model import Task
from runbell.task.names import check_new_name, is_task_file
from runbell.task.permissions import Permissions
from runbell.task.validate import checked_defaults

CLEAN = '---\nschedule: "*/5 * * * *"\nenabled: false\ncwd: "~"\n---\nFirst.\n\n---\n\nSecond: 二番目.\n'


def parse(text, **defaults):
    return parse_task(text, Path("t.md"), checked_defaults(defaults))


def with_keys(lines, **defaults):
    return parse(f"---\nschedule: daily\n{lines}\n---\nGo.\n", **defaults)


def test_a_clean_file():
    assert parse(CLEAN) == Task(
        schedule="*/5 * * * *", enabled=False, cwd="~", prompt="First.\n\n---\n\nSecond: 二番目."
    )


@pytest.mark.parametrize(
    "untidy",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\n  \n" + CLEAN,
        CLEAN.replace("schedule", "Schedule").replace("cwd", "CWD"),
        CLEAN.replace("false", "no"),
        CLEAN.replace("false", "Off  # for now"),
        CLEAN.replace('"', ""),
        CLEAN.replace("---\n", "--- \n", 2),
        CLEAN.replace("---\nFirst", "---\n\n\nFirst").rstrip(),
        CLEAN.replace("cwd", "model:\nagent: null\ncwd"),
        "---\n  schedule: */5 * * * *\n  enabled: false\n  cwd: ~\n---\nFirst.\n\n---\n\nSecond: 二番目.",
    ],
)
def test_a_file_as_people_save_it_is_the_same_task(untidy):
    assert parse(untidy) == parse(CLEAN)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("@daily", "@daily"),
        ("daily@16:30", "daily@16:30"),
        ("0 9 * * 1#2", "0 9 * * 1#2"),
        ("[daily at 9:00, @hourly]", ("daily at 9:00", "@hourly")),
        ("\n  - */5 * * * *\n  # also\n  - @weekly", ("*/5 * * * *", "@weekly")),
        ("|\n  */5 * * * *\n  @weekly", "*/5 * * * *\n@weekly\n"),
    ],
)
def test_schedules_need_no_quotes(written, meant):
    assert parse(f"---\nschedule: {written}\n---\nGo.").schedule == meant


def test_values_stay_as_typed():
    task = with_keys("description: 16:30\nmodel: 4.10\nagent: no\nenv: {A: 010, B: yes, C: 2030-01-01}")
    assert (task.description, task.model, task.agent) == ("16:30", "4.10", "no")
    assert task.env == {"A": "010", "B": "yes", "C": "2030-01-01"}


def test_other_spellings_of_keys_and_choices():
    task = with_keys("sessionName: a\nmax-runs: 3\nhosts: nas\npermissions: Read-Only\ntimezone: asia/tokyo")
    assert (task.session_name, task.max_runs, task.hosts) == ("a", 3, ("nas",))
    assert (task.rules, task.timezone) == (Permissions("read_only"), "Asia/Tokyo")


def test_opencode_rules_keep_their_order():
    task = with_keys('permission:\n  bash:\n    "z*": deny\n    "*": allow\n  edit: deny')
    assert list(task.opencode_permission["bash"].items()) == [("z*", "deny"), ("*", "allow")]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("timout: 5m", "t.md:3: `timout`: unknown key. Did you mean `timeout`?"),
        (
            "permissions:\n  preset: edit\n  allow_dir: [/a]",
            "t.md:5: `permissions.allow_dir`: unknown key. Did",
        ),
        ("permissions: readonly", "Did you mean `read_only`?"),
        (
            "enabled: maybe",
            "t.md:3: `enabled`: 'maybe' is neither true nor false. For example, `enabled: false`",
        ),
        ("max_runs: 0", "`max_runs`: 0 is not between 1 and"),
        ("max_runs: many", "'many' is not a whole number"),
        ("timeout: 0", "cannot be 0"),
        ("timeout: [1]", "a list does not fit here"),
        ("timezone: Europe/Pariss", "Europe/Paris"),
        ("until: 03/04/2030", "t.md:3: `until`"),
        ("cwd: projects/app", "is relative"),
        ("cwd: [~/a, ~/a/]", "listed twice"),
        ("cwd: []", "the list is empty"),
        ("env: {A-B: x}", "not a variable name"),
        ('model: "a\\0b"', "NUL"),
        ("Schedule: weekly", "t.md:3: `Schedule`: set twice"),
        ("model: a\nmodel: b", "t.md:4: `model` is set twice"),
        ("description: fix: things", "t.md:3: not valid YAML"),
        ('description: "open\nmodel: a', "t.md:3: not valid YAML"),
        ("env:\n\tA: b", "spaces, not tabs"),
        ("permissions:\n  deny_commands:\n    - !sudo", "t.md:5: `!sudo` is read as a YAML tag"),
        ("prompt: Go.", "goes below the frontmatter"),
        ("verify: {retries: 2}", "`command` is missing"),
        ("description: " + "[" * 30_000, "limit of 20 levels"),
        ("description: " + "x" * 70_000, "limit of 64 KB"),
    ],
    ids=lambda value: value[:30],
)
def test_a_fault_is_named_with_its_line_key_and_fix(lines, message):
    with pytest.raises(BadInput) as raised:
        with_keys(lines)
    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no frontmatter"),
        ("---\nschedule: daily\nGo.", "never ends"),
        ("---\nschedule:daily\n---\nGo.", "a space after each colon"),
        ("---\n---\nGo.", "`schedule`: missing"),
        ("---\nschedule: daily\n---\n \n", "there is no prompt"),
        ("---\n\nschedule: 0 0 9 * * 1\n---\nGo.", "t.md:3: `schedule`"),
    ],
)
def test_a_malformed_file(text, message):
    with pytest.raises(BadInput, match=message):
        parse(text)


def test_an_alias_bomb_is_refused():
    levels = [f"k{n}: &k{n} [{', '.join([f'*k{n - 1}'] * 9)}]" for n in range(1, 12)]
    with pytest.raises(BadInput, match="aliases expand past"):
        with_keys("\n".join(["k0: &k0 x", *levels]))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (CLEAN.encode("utf-16"), ":1: not UTF-8"),
        ("---\nschedule: daily\n---\ncafé".encode("latin-1"), ":4: not UTF-8"),
        (b"x" * (1024**2 + 1), "limit of 1 MB"),
    ],
    ids=["utf-16", "latin-1", "too large"],
)
def test_unreadable_bytes(tmp_path, data, message):
    (tmp_path / "t.md").write_bytes(data)
    with pytest.raises(BadInput, match=message):
        read_task_text(tmp_path / "t.md")


def test_defaults_fill_what_the_file_leaves_out():
    task = with_keys("timeout: 5m\nenv: {A: own}", timeout="2h", pause_after=7, env={"A": "x", "B": 1})
    assert (task.timeout, task.pause_after, task.env) == ("5m", 7, {"A": "own", "B": "1"})


def test_a_default_model_does_not_follow_a_task_to_another_engine():
    assert with_keys("", engine="opencode", model="a/b").model == "a/b"
    assert with_keys("engine: codex", engine="opencode", model="a/b").model is None
    assert with_keys("engine: shell", model="a/b").model is None


def test_a_list_of_directories_makes_a_task_of_each():
    api, old, new = (os.path.abspath(each) for each in ("/w/api", "/w/old/web", "/w/new/web"))
    made = fan_out("lint", with_keys(f"cwd: [{api}, {old}, {new}]\nsession_name: s"))
    assert {name: (task.cwd, task.session_name) for name, task in made.items()} == {
        "lint@api": (api, "s@api"),
        "lint@old-web": (old, "s@old-web"),
        "lint@new-web": (new, "s@new-web"),
    }


@pytest.mark.parametrize("litter", ["x.md~", ".#x.md", "#x.md#", ".x.md.swp", "._x.md", "x.md.bak", "4913"])
def test_editor_litter_is_no_task(litter):
    assert not is_task_file(litter)


@pytest.mark.parametrize(
    "name", ["../x", "a/b", "/x", "..", "a\\b", "C:x", "", "-x", "a@b", "a\nb", "12", "x" * 300]
)
def test_a_name_cannot_leave_the_folder_or_confuse(name):
    with pytest.raises(BadInput, match="cannot be used"):
        check_new_name(name)


@pytest.mark.parametrize(
    ("line", "told"),
    [
        ("worktree:\n  # base: dev", "has no value"),
        ("worktree: {copy: ../.env}", "below `cwd`"),
        ("worktree: {copy: 'a**'}", "alone"),
    ],
)
def test_a_worktree_that_cannot_be_meant_is_refused(line, told):
    with pytest.raises(BadInput, match=told):
        parse_task(f"---\nschedule: manual\n{line}\n---\nx", Path("a.md"), {})
