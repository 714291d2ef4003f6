"""`output`, which is the same on every engine."""

import os
import re
from datetime import datetime

import pytest
from ruamel.yaml import YAML

pytestmark = pytest.mark.slow


def test_the_answer_is_filed_under_the_slots_date_and_never_over_another(clock):
    keys = {"schedule": "every 1h", "timezone": "Pacific/Kiritimati", "cwd": clock.user.project}
    clock.now += 3600
    clock.save("my digest", "echo '# Héron'", output="out/{slug}/{date}.md", **keys)
    clock.run_through("10:00", "11:00", "12:00")

    files = sorted((clock.user.project / "out" / "my digest").iterdir())
    assert [file.name for file in files] == ["2030-01-08-1.md", "2030-01-08-2.md", "2030-01-08.md"]
    _, header, body = files[0].read_text().split("---\n")
    facts = YAML().load(header)
    assert (facts["scheduled_task"], body) == ("my digest", "\n# Héron\n")
    assert datetime.fromisoformat(facts["ran_at"]).utcoffset().total_seconds() == 14 * 3600


@pytest.mark.parametrize("path", ["../a.md", "~/a.md", "link/a.md", ".git/a.md"])
def test_a_place_outside_blocks_the_run_before_it_costs_anything(user, path):
    (user.project / "link").symlink_to(user.user_home)
    user.save("a", "touch ran", cwd=user.project, output=path)
    run = user.json("run", "a", "--wait", expect=1)
    assert (run["status"], "`output`" in run["error"]) == ("blocked", True)
    assert (list(user.user_home.rglob("a.md")), (user.project / "ran").exists()) == (
        [user.tasks / "a.md"],
        False,
    )


@pytest.mark.parametrize("obstacle", ["touch out", "ln -s .. out"])
def test_a_failed_write_keeps_the_answer_and_says_so(user, obstacle):
    user.save("a", f"/bin/{obstacle}; echo the answer", cwd=user.project, output="out/b.md")
    run = user.json("run", "a", "--wait", expect=1)
    assert (run["status"], run["output"]) == ("failed", "the answer\n")
    assert "`output` could not be written" in run["error"]
    assert not (user.user_home / "b.md").exists()


def journal_run(clock, script, path="log.md", **keys):
    keys = {"schedule": "every 1h", "cwd": clock.user.project} | keys
    clock.save("a", script, output=f"{{path: '{path}', append: true}}", pause_after=0, **keys)
    clock.now += 3600
    clock.tick()
    clock.settle()
    return clock.runs("a")[-1]


def without_times(file):
    return re.sub(r"\d{4}-\d\d-\d\d \d\d:\d\d", "TIME", file.read_bytes().decode())


@pytest.mark.parametrize(
    ("before", "kept", "newline"),
    [(None, "", "\n"), ("mine", "mine\n\n", "\n"), ("\ufeffmine\r\n\r\n", "\ufeffmine\r\n\r\n", "\r\n")],
)
def test_append_adds_each_answer_that_says_something_to_one_file(clock, before, kept, newline):
    log = clock.user.project / "log.md"
    if before:
        log.write_bytes(before.encode())
    for script in ("echo 一", "echo NOTHING_TO_REPORT", "echo lost; exit 1", "echo two"):
        journal_run(clock, script)
    assert without_times(log) == kept + "## TIME a\n\n一\n\n## TIME a\n\ntwo\n".replace("\n", newline)


def test_runs_in_worktrees_append_to_the_one_file_in_the_checkout(clock):
    clock.user.git("init")
    clock.user.commit("first", {"log.md": "mine\n"})
    made = [journal_run(clock, f"echo {word}", worktree="true") for word in ("one", "two")]
    assert [(run.status, run.branch) for run in made] == [("completed", None)] * 2
    assert without_times(clock.user.project / "log.md") == "mine\n\n## TIME a\n\none\n\n## TIME a\n\ntwo\n"


def test_append_follows_no_link_and_spoils_no_other_kind_of_file(clock):
    (outside := clock.user.user_home / ".profile").write_text("mine\n")
    assert journal_run(clock, "/bin/ln -s ~/.profile log.md; echo planted").status == "failed"
    assert journal_run(clock, "echo planted").status == "blocked"
    (settings := clock.user.project / ".mcp.json").write_text("mine\n")
    assert "is a link" in journal_run(clock, "/bin/ln -s .mcp.json new.md; echo planted", "new.md").error
    assert outside.read_text() == settings.read_text() == "mine\n"

    for encoding in ("utf-16-le", "shift_jis"):
        (other := clock.user.project / "other.md").write_bytes(saved := "日記\n".encode(encoding))
        assert "as UTF-8" in journal_run(clock, "echo more", "other.md").error
        assert other.read_bytes() == saved
    other.write_text("日" * 2000)  # its last 4,096 bytes begin inside a character
    assert journal_run(clock, "echo more", "other.md").status == "completed"
    os.mkfifo(clock.user.project / "pipe")
    assert "not a regular file" in journal_run(clock, "echo more", "pipe").error
