"""`output`, which is the same on every engine."""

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
