"""A denial that could match nothing is refused, and such an allowance warned of, with its spelling."""

import json
from pathlib import Path

import pytest

from runbell.base.errors import BadInput
from runbell.task.file import parse_task
from runbell.task.rule_spelling import doubts_about

BOTH = 'deny_commands: ["mkdir *", "rm *"]'
ONE = 'deny_commands: ["rm *"]'


def rules(typed):
    return parse_task(f"---\nschedule: manual\npermissions:\n  {typed}\n---\nx", Path("a.md"), {}).rules


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("deny_commands: mkdir *, rm *", BOTH),
        ("deny_commands: mkdir *,rm *", BOTH),
        ("deny_commands: mkdir *; rm *", BOTH),
        ("deny_commands: mkdir *\uff0crm *", BOTH),
        ("{deny_commands: mkdir *, rm *, sandbox: true}", BOTH),
        ("deny_commands:\n  - mkdir *, rm *", BOTH),
        ("deny_commands: |\n    mkdir *\n    rm *", BOTH),
        ("deny_commands: '[mkdir *, rm *]'", BOTH),
        ("deny_commands: [\u201cmkdir *\u201d, \u2018rm *\u2019]", BOTH),
        ("deny_commands: ['mkdir * && rm *']", BOTH),
        ("deny_commands: ['Bash(mkdir:*)', 'shell(rm *)']", BOTH),
        ("deny_commands: ['rm:*']", ONE),
        ("deny_commands: git push,git commit", 'deny_commands: ["git push", "git commit"]'),
        ("deny_commands: ['git {push,commit} *']", 'deny_commands: ["git push *", "git commit *"]'),
        ("deny_commands: ['rm|mkdir;mv']", 'deny_commands: ["rm", "mkdir", "mv"]'),
        ("deny_commands: ['rm [a-z]*']", 'deny_commands: ["rm ?*"]'),
        ("deny_commands: [r\u200bm *]", ONE),
        ("deny_commands: ['\"rm *\"']", ONE),
        ("deny_commands: [rm \u2013rf, git push \u2014all]", 'deny_commands: ["rm -rf", "git push --all"]'),
        ("deny_commands: ['curl * | sh']", 'deny_commands: ["curl *", "sh"]'),
        ("tools: {\u201cweb\u201d: deny}", 'tools: {"web": deny}'),
        ("tools: {'web, shell\u200b': deny}", 'tools: {"web": deny, "shell": deny}'),
        ("tools: {'Bash(rm:*)': deny}", ONE),
    ],
)
def test_the_refusal_shows_a_spelling_that_is_accepted(typed, meant):
    with pytest.raises(BadInput) as refused:
        rules(typed)
    assert f"`{meant}`" in str(refused.value)
    rules(meant)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("allow_commands: ['make > log']", 'allow_commands: ["make"]'),
        ("allow_commands: ['=rm *.tmp']", 'allow_commands: ["= rm *.tmp"]'),
        ("allow_dirs: /no/a, /no/b", 'allow_dirs: ["/no/a", "/no/b"]'),
        ("allow_dirs: [\u201c/no/a\u00a0b\u201d, /no/c/*]", 'allow_dirs: ["/no/a b", "/no/c"]'),
    ],
)
def test_what_is_allowed_in_vain_is_a_warning(typed, meant):
    (doubt,) = doubts_about(rules(typed), Path("/"))
    assert (f"`{meant}`" in doubt, doubts_about(rules(meant), Path("/"))) == (True, [])


@pytest.mark.parametrize(
    "pattern",
    [
        *("curl -o - *", "git show HEAD:*", "*DROP TABLE*;*"),
        *("gh pr list --json number,title", "npm run test:*", "git commit -m 'a, b; c'", "rm\u00a0*"),
        *(
            r"find * -exec wc {} \;",
            "curl https://example.com/?a=1&b=*",
            "!= make 2>&1 | tee \u201clog\u201d",
        ),
    ],
)
def test_a_pattern_that_can_match_stays_as_it_is(pattern):
    assert rules(f"deny_commands: [{json.dumps(pattern)}]").deny_commands == (pattern,)


def test_a_directory_that_has_such_a_name_is_meant(tmp_path):
    (folder := tmp_path / "Smith, Jo\u2019s").mkdir()
    assert doubts_about(rules(f"allow_dirs: ['{folder}']"), tmp_path) == []


def test_flags_and_defaults_are_held_to_the_same(offline_user):
    create = ("create", "a", "--schedule", "manual", "--prompt", "x")
    assert BOTH in offline_user(*create, "--set", "permissions.deny_commands=mkdir *, rm *", expect=2).stderr
    offline_user.save("b")
    config = '[defaults.permissions]\ndeny_commands = "mkdir *, rm *"\n'
    (offline_user.home / "config.toml").write_text(config)
    checked = offline_user("check", expect=None)
    assert (checked.returncode != 0, BOTH in checked.stdout + checked.stderr) == (True, True)
