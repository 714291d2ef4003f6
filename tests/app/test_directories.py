"""One job over many directories: globs, and what approving one covers."""

import os

import pytest

from runbell.app.edits import task_edits
from runbell.app.requests import reviews, source_changes
from runbell.app.tasks import checks
from runbell.app.views import task_views
from runbell.base.errors import BadInput
from runbell.task.ceiling import Ceiling
from runbell.task.model import Task
from tests.support import wait_for, write
from tests.user import task_text


@pytest.fixture
def work(user):
    for name in ("api", "web"):
        (user.user_home / "work" / name).mkdir(parents=True)
    return user.user_home / "work"


def states(clock):
    return {task["name"]: task["state"] for task in task_views.task_list(clock.app, clock.now)}


def warnings(clock):
    return " ".join(checks.check_files(clock.app, [], clock.now)[0].warnings)


def approve(clock, name):
    review = reviews.review(clock.app, name, clock.now)
    reviews.approve(clock.app, name, review.digest, clock.now)
    return review


def shared(clock, repository, body="true", **keys):
    write(repository / ".runbell/tasks/job.md", task_text(body, **keys))
    source_changes.add(clock.app, repository, clock.now, name="team")


def test_a_folder_that_comes_joins_the_next_round_and_one_that_goes_keeps_its_history(clock, work):
    clock.save("job", "pwd", cwd="~/work/*", schedule="every 1h")
    clock.run_through("09:00")
    (work / "web").rmdir()
    (work / "cli").mkdir()
    clock.run_through("09:20", "10:00")
    (work / "web").mkdir()
    clock.run_through("10:00:30", "11:00")

    assert clock.story("job@api") == ["09:00 completed", "10:00 completed", "11:00 completed"]
    assert clock.story("job@cli") == ["10:00 completed", "11:00 completed"]
    assert clock.story("job@web") == clock.story("job@api")
    assert clock.runs("job@cli")[0].facts["cwd"] == str(work / "cli")


def test_start_now_runs_a_new_folder_at_once_and_then_with_the_others(clock, work):
    clock.save("job", cwd="~/work/*", schedule="every 1h", start_now="true")
    clock.run_through("08:00")
    (work / "cli").mkdir()
    clock.run_through("08:20", "09:00")

    assert clock.story("job@cli") == ["08:20 completed", "09:00 completed"]


@pytest.mark.parametrize(
    ("cwd", "folders", "labels"),
    [
        ("~/work/*", [".git", "my app", "cafe\u0301"], ["api", "café", "my app", "web"]),
        ("$HOME/work/*/", [], ["api", "web"]),
        ("~/work/[a-c]??", [], ["api"]),
        ("~/work/*/src", ["api/src"], ["api-src"]),
        ("~/work/*/*", ["api/x", "web/x"], ["api-x", "web-x"]),
        ("[~/work/api, '~/work/*', '~/none/*']", [], ["api", "work-web"]),
        ("['~/work/api/*', '~/work/web/*']", ["api/x"], ["api-x"]),
        ("~/work/old [1]/*", ["old [1]/x", "old 1/y"], ["x"]),
    ],
)
def test_what_a_glob_matches_and_how_it_is_named(clock, work, cwd, folders, labels):
    for folder in folders:
        (work / folder).mkdir(parents=True)
    (work / "a-file").touch()
    clock.save("job", cwd=cwd)

    assert list(states(clock)) == [f"job@{label}" for label in labels]


def test_a_path_that_exists_is_no_glob(clock, work):
    for folder in ("app [12]", "app 1"):
        (work / folder).mkdir()
    clock.save("job", cwd="~/work/app [12]")

    assert (list(states(clock)), clock.task("job")["cwd"]) == (["job"], str(work / "app [12]"))


def test_a_glob_that_matches_nothing_is_blocked_until_it_does(clock, work):
    clock.save("job", cwd="~/work/new-*", schedule="@hourly")
    assert "until a directory matches ~/work/new-*" in warnings(clock)
    clock.run_through("09:00")
    (work / "new-1").mkdir()
    clock.run_through("09:30", "10:00")

    assert clock.story("job") == ["09:00 blocked: cwd", "10:00 completed"]
    assert list(states(clock)) == ["job@new-1"]


def test_links_that_lead_out_and_unfit_names_are_left_out_with_a_word(clock, work):
    (work / "out").symlink_to(clock.user.project)
    (work / "in").symlink_to(work / "api")
    (work / "two\nlines").mkdir()
    os.mkdir(os.fsencode(work) + b"/caf\xe9")
    clock.save("job", cwd="~/work/*")

    assert list(states(clock)) == ["job@api", "job@in", "job@web"]
    assert warnings(clock).count("is left out") == 3


@pytest.mark.parametrize(
    ("cwd", "fault"),
    [
        ("~/work/**", "a `*` for each level"),
        ("~/work/*/..", "`..` follows a wildcard"),
        ("work/*", "is relative"),
        ([f"/w/{number}" for number in range(1001)], "limit of 1,000"),
    ],
)
def test_a_glob_without_bounds_is_refused(clock, work, cwd, fault):
    with pytest.raises(BadInput) as refusal:
        task_edits.create(clock.app, "job", {("cwd",): cwd, ("schedule",): "manual"}, "hello", clock.now)
    assert fault in str(refusal.value)


def test_a_glob_that_grows_past_the_limit_is_invalid_until_it_shrinks(clock, work):
    clock.save("job", cwd="~/work/*")
    crowd = [work / str(number) for number in range(999)]
    for folder in crowd:
        folder.mkdir()

    assert "job.md:4: `cwd`: more than the limit of 1,000" in clock.task("job@api")["error"]
    with pytest.raises(BadInput, match="limit of 1,000"):
        task_edits.update(clock.app, "job", {("timeout",): "5m"}, None, clock.now)
    for folder in crowd:
        folder.rmdir()
    assert states(clock)["job@api"] == "active"


def test_an_agents_glob_must_have_its_base_in_the_project(work):
    ceiling = Ceiling("workspace", (work / "api").resolve(), Task(schedule="manual"))

    assert not ceiling.excess(Task(schedule="manual", cwd=f"{work}/api/*"))
    for cwd in (f"{work}/ap?", f"{work}/*/../api"):
        assert ceiling.excess(Task(schedule="manual", cwd=cwd)) == [f"{cwd} is outside the project"]


def test_a_repositorys_glob_follows_its_own_folders_and_no_link_out_of_them(clock, work):
    packages = work / "api/packages"
    (packages / "one").mkdir(parents=True)
    shared(clock, work / "api", cwd="packages/*")
    approve(clock, "team/job")
    (packages / "two").mkdir()
    (packages / "home").symlink_to(clock.user.project)
    assert states(clock) == {"team/job@one": "active", "team/job@two": "active"}

    packages.rename(work / "moved")
    packages.symlink_to(work / "moved")
    assert set(states(clock).values()) == {"needs_approval"}


def test_a_new_match_outside_the_repository_waits_alone(clock, work):
    shared(clock, work / "api", cwd="../*", schedule="@hourly")
    assert "and now ~/work/api, ~/work/web" in " ".join(approve(clock, "team/job").rules)
    (work / "private").mkdir()
    clock.run_through("09:00")
    task_edits.update(clock.app, "team/job", {("timeout",): "5m"}, None, clock.now)

    assert [run.task for run in clock.runs()] == ["team/job@api", "team/job@web"]
    assert states(clock)["team/job@private"] == "needs_approval"
    assert f"+{work / 'private'}" in approve(clock, "team/job").diff

    (work / "web").rmdir()
    task_edits.update(clock.app, "team/job", {("timeout",): "6m"}, None, clock.now)
    assert states(clock) == {"team/job@api": "active", "team/job@private": "active"}


def test_a_new_folders_prompt_file_is_shown_before_it_runs(clock, work):
    write(work / "api/packages/one/job.sh", "echo one")
    shared(clock, work / "api", "", cwd="packages/*", prompt_file="job.sh")
    approve(clock, "team/job")
    write(work / "api/packages/two/job.sh", "echo two")

    assert states(clock) == {"team/job@one": "active", "team/job@two": "needs_approval"}
    assert "+echo two" in approve(clock, "team/job").diff


@pytest.mark.slow
def test_a_daemon_finds_a_new_folder_by_itself(user, work):
    user.save("job", "echo ran > mark", cwd="~/work/*", schedule="once")
    user("start")
    wait_for((work / "web/mark").exists, "the first round")
    (work / "cli").mkdir()

    wait_for((work / "cli/mark").exists, "a run in the new folder")
