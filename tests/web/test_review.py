import pytest
from playwright.sync_api import expect

from runbell.web.pages.diffs import changed_files, diff_for_page
from runbell.web.pages.markup import markdown
from tests.support import write

NAMES = ["a b/c.txt", 'say "hi".txt', "tab\there", "日本語.py"]


def confirm(page, name):
    page.get_by_role("button", name=name).click()
    dialog = page.get_by_role("dialog")
    asked = dialog.inner_text()
    dialog.get_by_role("button", name=name).click()
    return asked


@pytest.mark.parametrize("quotes", ["true", "false"])
def test_a_diff_has_each_file_under_its_name_and_whole_lines(user, quotes):
    user.git("init", "-q")
    user.commit("first", {"old name": "stays\n"})
    user.git("mv", "old name", "new name")
    long = "x" * 5000
    user.commit("second", dict.fromkeys(NAMES, f"def f(): return '<b>'\n{long}\n") | {"big": "1\n" * 4000})

    files = {
        each.name: each
        for each in changed_files(user.git("-c", f"core.quotePath={quotes}", "show", "--format="))
    }

    assert files.keys() == {*NAMES, "new name", "big"}
    assert [(line.number, line.text) for line in files[NAMES[0]].lines][-1] == (2, f"+{long}")
    assert (files["big"].added, files["big"].left_out > 1000, files[NAMES[3]].added) == (4000, True, 2)


def test_a_page_names_a_huge_file_without_reading_it_and_shows_the_others(clock):
    clock.user.git("init", "-q", "-b", "main")
    clock.user.commit("first", {"z small": "old\n"})
    clock.user.install("yes")
    script = "yes line | head -c 11000000 > huge; yes line | head -c 3000000 > large; echo new > 'z small'"
    clock.save("a", f"{script}; true", schedule="once", cwd=clock.user.project, worktree=True)
    clock.run_through("08:00")

    diff = diff_for_page(clock.app.home, clock.runs()[0])

    assert len(diff) < 1000
    assert {each.name: each.lines[-1].text for each in changed_files(diff)} == {
        "huge": "Binary files /dev/null and b/huge differ",
        "large": "Too large for this page. See: runbell diff 1",
        "z small": "+new",
    }


def test_code_is_highlighted_across_lines_and_stays_text():
    (file,) = changed_files('diff --git a/a.py b/a.py\n@@ -1,2 +1,2 @@\n """\n-old\n+<b> def\n')

    assert file.lines[-1].text == '+<span class="literal">&lt;b&gt; def</span>'


@pytest.mark.parametrize(
    "dense",
    [("|a" * 250 + "|\n" + "|-" * 250 + "|\n" + "a\n" * 250 + "\n") * 4, "[" * 190_000],
    ids=["cells", "marks"],
)
def test_an_answer_that_would_be_slow_to_lay_out_is_shown_as_plain_text(dense):
    assert markdown(f"<b>\n\n{dense}") == f"<pre>&lt;b&gt;\n\n{dense}</pre>"


def test_a_long_answer_with_a_long_table_is_laid_out():
    html = markdown("Some **words**.\n\n" * 500 + "|a|b|c|\n|-|-|-|\n" + "|1|2|3|\n" * 1000)

    assert (html.count("<strong>"), html.count("<td>")) == (500, 3000)


def test_a_bare_url_is_a_link_without_the_punctuation_after_it():
    html = markdown(
        "See (https://a.example/x_(y)?q=1&r). [https://b.example](https://c.example) `https://d.example`"
    )

    assert html.count("<a ") == 2
    assert 'href="https://a.example/x_(y)?q=1&amp;r"' in html


@pytest.mark.slow
def test_applying_and_deleting_say_what_they_do(page, user):
    user.git("init", "-q", "-b", "main")
    user.commit("first", {"a.txt": "one\n"})
    keys = {"cwd": user.project, "worktree": "true", "verify": "echo broken; exit 1"}
    user.save("tidy", "echo two > a.txt; echo new > b.txt", **keys)
    run = user.json("run", "tidy", "--wait", expect=None)
    page.goto(f"/runs/{run['id']}")
    expect(page.locator(".files a")).to_have_text(["a.txt", "b.txt"])
    expect(page.locator("#check")).to_contain_text("broken", use_inner_text=True)

    assert "may not be whole" in confirm(page, "Apply")
    expect(page.locator("#toast")).to_contain_text("Applied to main")
    user.git("revert", "--no-edit", "HEAD")
    confirm(page, "Apply")
    expect(page.locator("#warnings")).to_contain_text("Nothing was changed: main")

    user.git("branch", "--force", run["branch"], "HEAD")
    assert run["branch"] in confirm(page, "Delete")
    expect(page.locator("#warnings")).to_contain_text(f"Kept {run['branch']}")


@pytest.mark.slow
def test_history_follows_a_part_of_a_name_and_clearing_counts_what_it_removes(page, user):
    for name in ("night-build", "night-lint", "other"):
        write(user.tasks / f"{name}.md", "---\nschedule: once\nengine: shell\n---\necho hi\n")
    page.goto("/runs?status=completed")
    expect(page.locator(".runs tbody tr")).to_have_count(3)
    page.goto("/runs?task=NIGHT")
    expect(page.get_by_role("heading", name="Runs a day")).to_contain_text("2 in 30 days")

    asked = confirm(page, "Clear history")

    assert ("NIGHT" in asked, "Runs to remove: 2" in asked) == (True, True)
    expect(page.get_by_text("Nothing matches.")).to_be_visible()
    assert [run["task"] for run in user.json("runs")] == ["other"]
