import pytest

pytestmark = pytest.mark.slow


def test_a_glob_is_matched_here_and_its_round_runs_on_a_worker(site):
    owner, worker = site.owner, site.add_worker("one", allow_dirs=["~/work"])
    for machine in (owner, worker):
        for name in ("api", "web"):
            (machine.user_home / "work" / name).mkdir(parents=True)
    (worker.user_home / "work/only-there").mkdir()
    owner.save("digest", 'cat "$RUNBELL_INPUT_FILE"', after="job")
    site.wait_online()

    site.run("pwd", cwd="~/work/*")

    answers = [f"## job@{name} (completed)\n\n{worker.user_home}/work/{name}" for name in ("api", "web")]
    assert site.reaches("completed", name="digest")["output"] == "\n\n".join(answers)
