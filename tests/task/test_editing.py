import pytest

from runbell.task.edit import EMPTY_FILE, parse_assignment, rewrite
from runbell.task.frontmatter import parse_document
from runbell.task.problem import Problem

FILE = """\
---
# Morning job
Schedule: */5 * * * *   # often
description: 16:30
enabled: yes # for now
model:
hosts:  # where
  - a
  - b
# about the rules
permissions:
    preset: edit  # enough
    allow_dirs: ['/data']
env: {A: "1"}
---
Body.

---
More.
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("key", "value", "old", "new"),
    [
        ("enabled", False, "enabled: yes #", "enabled: false #"),
        ("schedule", "0 9 * * 1-5", "*/5 * * * *   #", '"0 9 * * 1-5"   #'),
        ("model", "a/b", "model:\n", "model: a/b\n"),
        ("model", None, "model:\n", ""),
        ("timeout", "5m", '"1"}\n', '"1"}\ntimeout: 5m\n'),
        ("hosts", ["c"], "  - a\n  - b\n", "  - c\n"),
        ("hosts", "c", "hosts:  # where\n  - a\n  - b\n", "hosts: c  # where\n"),
        ("hosts", None, "hosts:  # where\n  - a\n  - b\n", ""),
        ("permissions.preset", "full", "preset: edit", "preset: full"),
        ("permissions.questions", True, "['/data']\n", "['/data']\n    questions: true\n"),
        ("permissions.allow_dirs", None, "    allow_dirs: ['/data']\n", ""),
        ("env.B", "x", '{A: "1"}', '{A: "1", B: x}'),
        ("env.A", None, 'env: {A: "1"}\n', ""),
        ("agent", None, "", ""),
    ],
)
def test_only_the_changed_value_is_rewritten(key, value, old, new, newline):
    def saved(text):
        return "\ufeff" + text.replace("\n", newline)

    assert rewrite(saved(FILE), {tuple(key.split(".")): value}) == saved(FILE.replace(old, new))


def test_a_new_prompt_leaves_the_frontmatter():
    assert rewrite(FILE, {}, "New.") == FILE[: FILE.index("Body")] + "New.\n"


def test_a_rule_added_to_a_bare_preset_keeps_the_preset():
    changed = rewrite("---\npermissions: read_only\n---\n", {("permissions", "allow_dirs"): ["/a"]})
    assert changed == '---\npermissions: {preset: read_only, allow_dirs: ["/a"]}\n---\n'


def test_removing_the_last_entry_of_a_block():
    assert rewrite("---\nenv:\n  A: b\nmodel: m\n---\n", {("env", "A"): None}) == "---\nenv:\nmodel: m\n---\n"


@pytest.mark.parametrize(
    "text",
    [
        "a: b",
        "a #b",
        "null",
        "",
        " x",
        "x\n---\nenabled: false",
        '"',
        "*x",
        "[x",
        "é\u2028\x1b",
        "a\\b",
        "x" * 500,
    ],
)
def test_any_text_comes_back_as_it_went_in(text):
    written = rewrite(EMPTY_FILE, {("description",): text, ("env",): {"A": text}})
    assert parse_document(written).settings == {"description": text, "env": {"A": text}}


def test_a_change_that_would_reach_another_key_is_refused():
    with pytest.raises(Problem, match="runbell edit"):
        rewrite("---\ntimeout: &t 5m\nidle_timeout: *t\n---\n", {("timeout",): "9m"})


def test_assignments_are_text_unless_they_look_like_a_list_or_map():
    assert parse_assignment("description=a: b #c") == (("description",), "a: b #c")
    assert parse_assignment("Hosts=[a, b]") == (("hosts",), ["a", "b"])
    assert parse_assignment("env.A=1=2") == (("env", "A"), "1=2")


@pytest.mark.parametrize(
    ("before", "key", "value", "after"),
    [
        ("verify: make test", "verify.retries", "2", 'verify: {command: "make test", retries: 2}'),
        ("permissions: edit", "permissions.sandbox", "true", "permissions: {preset: edit, sandbox: true}"),
        ("worktree: true", "worktree.keep", "true", "worktree: {keep: true}"),
        ("worktree: {keep: true}", "worktree.keep", None, "worktree: true"),
        ("worktree:\n  keep: true", "worktree.keep", None, "worktree: true"),
        ("worktree: true", "worktree.keep", None, "worktree: true"),
        ("worktree: {keep: true, base: dev}", "worktree.keep", None, "worktree: {base: dev}"),
    ],
)
def test_changing_one_option_keeps_what_the_short_form_said(before, key, value, after):
    assert rewrite(f"---\n{before}\n---\n", {tuple(key.split(".")): value}) == f"---\n{after}\n---\n"


NESTED = """\
---
permissions:
  # reviewed in March
  deny_commands:
    - rm *  # ever
    # and no publishing
    - 'npm publish'
  tools: {slack: deny,   web: 'allow'}  # two
mcp:
- name: docs  # ours
  env:
    foo: '1'  # low
fallback: [codex,  # cheap
  'gemini']
---
Body.
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("key", "value", "old", "new"),
    [
        ("permissions.deny_commands", ["rm *", "npm publish", "a: b"], "sh'\n", 'sh\'\n    - "a: b"\n'),
        ("permissions.deny_commands", ["make", "rm *", "npm publish"], "    - rm", "    - make\n    - rm"),
        ("permissions.deny_commands", ["npm publish"], "    - rm *  # ever\n", ""),
        ("permissions.deny_commands", ["rmdir", "npm publish"], "rm *", "rmdir"),
        ("permissions.tools.slack", "allow", "slack: deny", "slack: allow"),
        ("permissions.tools.slack", None, "slack: deny,   ", ""),
        ("permissions.tools.web", None, ",   web: 'allow'", ""),
        ("permissions.tools.git", "deny", "'allow'}", "'allow', git: deny}"),
        ("mcp", [{"name": "docs", "env": {"foo": "1", "FOO": "b"}}], "# low\n", "# low\n    FOO: b\n"),
        ("fallback", ["codex", "a, b"], "'gemini'", '"a, b"'),
        ("fallback", ["claude", "codex", "gemini"], "[codex", "[claude, codex"),
    ],
)
def test_a_list_or_mapping_changes_only_in_the_entries_that_differ(key, value, old, new, newline):
    changed = rewrite(NESTED.replace("\n", newline), {tuple(key.split(".")): value})

    assert changed == NESTED.replace(old, new).replace("\n", newline)


def test_a_layout_that_cannot_be_changed_by_entry_is_written_afresh():
    changed = rewrite(NESTED, {("mcp",): [{"env": {"foo": "1"}}]})

    assert parse_document(changed).settings["mcp"] == [{"env": {"foo": "1"}}]
