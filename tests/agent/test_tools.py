import os

import pytest

from runbell.agent.budget import Budget
from runbell.agent.tools.calling import MAX_RESULT_CHARACTERS
from tests.support import write

READ = {"read_file", "list_files", "find_files_by_name", "find_files_by_content", "recent_files"}
READ |= {"run_shell_command"}  # for commands that only read
WRITE = {"write_file", "append_content", "update_frontmatter", "create_folder"}
DESTRUCTIVE = {"delete_file", "move_file"}
EXTERNAL = {"fetch_url"}


@pytest.mark.parametrize(
    ("preset", "stated", "offered"),
    [
        ("read_only", {}, READ),
        ("edit", {}, READ | WRITE),
        ("workspace", {}, READ | WRITE | DESTRUCTIVE | EXTERNAL),
        ("read_only", {"append_content": "allow", "web": "allow"}, READ | {"append_content", "fetch_url"}),
        ("read_only", {"edit": "allow"}, READ | WRITE),
        ("edit", {"write_file": "deny", "move_file": "allow"}, READ | WRITE - {"write_file"} | {"move_file"}),
        ("workspace", {"*": "deny", "read_file": "allow"}, {"read_file"}),
    ],
)
def test_the_preset_and_the_rules_decide_what_is_offered(tools, preset, stated, offered):
    assert tools(preset, tools=stated).offered == offered


def test_a_tool_that_was_not_offered_is_refused(tools, vault):
    note = write(vault / "a.md")
    assert "Refused" in tools("edit")("delete_file", path="a.md")
    assert note.exists()


@pytest.mark.parametrize(
    "path", ["../out/a.md", "link/a.md", "~/out/a.md", ".git/a.md", "sub/.Obsidian/a.md", "in/a.md"]
)
def test_nothing_is_changed_outside_or_in_protected_folders(tools, vault, path):
    for folder in (vault.parent / "out", vault / ".git", vault / "sub/.Obsidian"):
        write(folder / "a.md")
    (vault / "link").symlink_to(vault.parent / "out")
    (vault / "in").symlink_to(".git")
    write(vault / "mine.md")
    call = tools("workspace")
    answers = [
        call("write_file", path=path, content="y"),
        call("append_content", path=path, content="y"),
        call("update_frontmatter", path=path, key="k", value="y"),
        call("create_folder", path=f"{path}-folder"),
        call("delete_file", path=path),
        call("move_file", path=path, target="taken.md"),
        call("move_file", path="mine.md", target=f"{path}-new"),
    ]
    assert [each for each in answers if "Refused" not in each] == []
    assert [file.read_text() for file in vault.parent.glob("**/a.md*")] == ["x"] * 3


def test_searches_follow_no_link_that_leads_out(tools, vault):
    write(vault / "mine.md", "heron")
    (vault / "file.md").symlink_to(write(vault.parent / "out" / "theirs.md", "heron"))
    (vault / "folder").symlink_to(vault.parent / "out")
    (vault / "loop").symlink_to(vault)
    call = tools("read_only")
    assert call("find_files_by_content", query="HERON") == "mine.md:1: heron"
    assert call("find_files_by_name", pattern="*.md") == "mine.md"


def test_a_deleted_note_can_be_recovered_and_a_move_overwrites_nothing(tools, vault):
    call = tools("workspace")
    for text in ("first", "second"):
        write(vault / "sub" / "a.md", text)
        call("delete_file", path="sub/a.md")
    assert sorted(file.read_text() for file in (vault / ".trash").glob("*.md")) == ["first", "second"]

    write(vault / "a.md", "a")
    write(vault / "b.md", "b")
    assert "exists already" in call("move_file", path="a.md", target="b.md")
    call("move_file", path="a.md", target="new/c.md")
    assert [(vault / name).read_text() for name in ("b.md", "new/c.md")] == ["b", "a"]


@pytest.mark.parametrize(
    ("before", "value", "after"),
    [
        ("Body", "done", "---\nstate: done\n---\nBody"),
        ("---\nstate: open # why\nx:   1\n---\nBody", True, "---\nstate: true # why\nx:   1\n---\nBody"),
        ("\ufeff---\r\nx: 1\r\n---\r\nBody", ["a"], "\ufeff---\r\nx: 1\r\nstate:\r\n  - a\r\n---\r\nBody"),
        ("---\nstate:\n  - a\n  - b\nx: 1\n---\n", None, "---\nx: 1\n---\n"),
        ("---\nx: [\n---\nBody", "done", "---\nx: [\n---\nBody"),
    ],
)
def test_a_property_changes_and_every_other_byte_stays(tools, vault, before, value, after):
    note = write(vault / "a.md", before)
    tools("edit")("update_frontmatter", path="a.md", key="state", value=value)
    assert note.read_bytes().decode() == after


def test_appending_starts_a_line_in_the_notes_own_line_endings(tools, vault):
    note = write(vault / "a.md", "one\r\ntwo")
    tools("edit")("append_content", path="a.md", content="three\nfour")
    assert note.read_bytes() == b"one\r\ntwo\r\nthree\r\nfour"


def test_recent_files_leave_out_old_notes_and_answers(tools, vault):
    write(vault / "new.md")
    os.utime(write(vault / "old.md"), (0, 0))
    write(vault / "answer.md", '---\nscheduled_task: "digest"\n---\n')
    assert tools("read_only")("recent_files").split()[2:] == ["new.md"]


def test_a_skill_is_offered_and_loaded(tools, vault):
    write(vault / "gemini-scribe/Skills/birds/SKILL.md", "---\ndescription: Birds\n---\nName the heron.")
    assert tools("read_only")("activate_skill", name="birds").endswith("Name the heron.")


def test_ten_thousand_notes_and_a_huge_one_come_in_pages(tools, vault):
    for number in range(10_000):
        (vault / f"note {number:05}.md").write_text("heron\n")
    call = tools("read_only")
    answers = [
        call("list_files"),
        call("find_files_by_name", pattern="note"),
        call("find_files_by_content", query="heron"),
        call("recent_files"),
    ]
    assert [(len(each) <= MAX_RESULT_CHARACTERS, "9,800 more" in each) for each in answers] == [
        (True, True)
    ] * 4
    assert call("list_files", offset=9999) == "note 09999.md"

    write(vault / "huge.md", "x" * 100_000 + "end")
    assert call("read_file", path="huge.md").endswith("continue with offset=29000]")
    assert call("read_file", path="huge.md", offset=100_000) == "end"


@pytest.mark.parametrize(
    ("tool", "written", "told"),
    [
        ("read_file", '{"path": "a', "must be a JSON object"),
        ("read_file", "[1]", "must be a JSON object"),
        ("read_file", '{"file": "a"}', "path: Field required"),
        ("read_file", '{"path": "a\\u0000"}', "null"),
        ("read_file", '{"path": "."}', "not a regular file"),
        ("recent_files", '{"hours": "soon"}', "hours:"),
        ("find_files_by_content", '{"query": "(", "regex": true}', "no regular expression"),
        ("fly", "{}", "The tools are: read_file"),
    ],
)
def test_a_malformed_call_goes_back_to_the_model(tools, tool, written, told):
    assert told in tools("read_only")(tool, written)


def test_the_budget_warns_extends_once_and_ends():
    budget = Budget(5)
    told = [budget.spend() for _ in range(8)]
    assert (told[0], "remain: 3" in told[1], "get 3 more" in told[4]) == (None, True, True)
    assert ("remain: 1" in told[6], "No turns" in told[7], budget.is_spent) == (True, True, True)
    assert "cap 5, ran 8" in budget.failure().error


def test_searches_enter_dot_folders_but_not_tools_own_or_secrets(tools, vault):
    for name in (".github/ci.yml", ".git/config", ".obsidian/app.json", "node_modules/a.js", ".env"):
        write(vault / name, "heron")
    assert tools("read_only")("find_files_by_content", query="heron") == ".github/ci.yml:1: heron"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("[[Plan]] ![[plan#Goals|it]] [[Plan\\|x]]", "[[Old plan]] ![[Old plan#Goals|it]] [[Old plan\\|x]]"),
        ("[[work/Plan.md]] [[Planet]] [[#Plan]]", "[[done/Old plan.md]] [[Planet]] [[#Plan]]"),
        ('[a](../work/Plan.md#g "t")', '[a](../done/Old%20plan.md#g "t")'),
        ("[a](<../work/Plan.md>) [b](/work/Plan.md)", "[a](<../done/Old plan.md>) [b](/done/Old%20plan.md)"),
        (
            "[a](work/Plan.md)\n\n[b]: ../work/Plan.md",
            "[a](done/Old%20plan.md)\n\n[b]: ../done/Old%20plan.md",
        ),
        ('\ufeff---\r\nup: "[[Plan]]"\r\n---\r\n', '\ufeff---\r\nup: "[[Old plan]]"\r\n---\r\n'),
        (
            "```\r\n[[Plan]]\r\n```\r\n`[[Plan]]` [[Plan]]",
            "```\r\n[[Plan]]\r\n```\r\n`[[Plan]]` [[Old plan]]",
        ),
        ("[a](https://a.example/work/Plan.md) Plan", "[a](https://a.example/work/Plan.md) Plan"),
    ],
)
def test_links_follow_a_note_that_moves(tools, vault, before, after):
    write(vault / "work/Plan.md")
    note = write(vault / "daily/today.md", before.encode())
    tools("workspace")("move_file", path="work/Plan.md", target="done/Old plan.md")
    assert note.read_bytes().decode() == after


def test_a_moved_folder_keeps_its_own_links_and_takes_over_no_other(tools, vault):
    write(vault / "a/b/note.md", "[up](../../top.md) ![](pic.png) [[top]]")
    write(vault / "a/b/pic.png")
    write(vault / "x/y/z/twin.md")
    write(vault / "a/b/c/d/twin.md")
    top = write(vault / "top.md", "[[note]] [[twin]] ![[a/b/pic.png]]")
    task = write(vault / "Scheduled-Tasks/job.md", "[[a/b/note]]")

    said = tools("workspace")("move_file", path="a/b", target="b")

    assert (vault / "b/note.md").read_text() == "[up](../top.md) ![](pic.png) [[top]]"
    assert top.read_text() == "[[note]] [[x/y/z/twin]] ![[b/pic.png]]"
    assert (task.read_text(), "job.md are not updated" in said) == ("[[a/b/note]]", True)


@pytest.mark.parametrize(
    ("preset", "stated", "target"),
    [
        ("read_only", {"move_file": "allow"}, "Old.md"),
        ("workspace", {"write_file": "deny"}, "Old.md"),
        ("workspace", {}, "C# plan.md"),
        ("workspace", {}, "a]] Other words [[b.md"),
    ],
)
def test_a_link_that_may_not_or_cannot_follow_is_named(tools, vault, preset, stated, target):
    write(vault / "Plan.md")
    note = write(vault / "today.md", "[[Plan]]")
    said = tools(preset, tools=stated)("move_file", path="Plan.md", target=target)
    assert (note.read_text(), "today.md are not updated" in said) == ("[[Plan]]", True)


def test_a_markdown_link_follows_to_any_name(tools, vault):
    write(vault / "Plan.md")
    note = write(vault / "today.md", "[a](<Plan.md>) [b](Plan.md)")
    tools("workspace")("move_file", path="Plan.md", target="C# 100%.md")
    assert note.read_text() == "[a](<C%23 100%25.md>) [b](C%23%20100%25.md)"


def test_a_note_is_read_by_its_name(tools, vault):
    write(vault / "work/Café plan.md", "The plan")
    write(vault / "work.md", "Beside its folder")
    write(vault / "a/twin.md")
    write(vault / "b/twin.md")
    write(vault.parent / "outside.md", "Private")
    call = tools("read_only")
    for name in ("work/Café plan", "cafe\u0301 plan", "[[Café plan#Goals|it]]", "Café plan.md"):
        assert call("read_file", path=name) == "The plan"
    assert call("read_file", path="work") == "Beside its folder"
    assert "a/twin.md, b/twin.md" in call("read_file", path="twin")
    assert "Refused" in call("read_file", path="../outside")
    assert "does not exist" in call("read_file", path="[[../outside]]")
