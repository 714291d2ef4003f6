"""`backup` and `restore`: what is kept, what is left out, and what never runs again."""

import json
import tomllib
import zipfile

import pytest

from runbell.app.requests import credentials
from runbell.app.setup.backup.restoring import restore
from runbell.app.setup.backup.saving import back_up
from runbell.base.errors import RunbellError
from runbell.base.home import Home
from runbell.base.vocabulary import Trigger
from runbell.store import notices, runs
from tests.clockwork import at
from tests.support import wait_for, write
from tests.user import PROGRAM


@pytest.fixture
def file(user):
    return user.user_home / "my backup.zip"


def members(file):
    with zipfile.ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def repack(file, changes):
    kept = members(file) | changes
    with zipfile.ZipFile(file, "w") as archive:
        for name in (name for name, data in kept.items() if data is not None):
            archive.writestr(name, kept[name])


def lose_home_and_restore(clock, file, time):
    clock.app.db.close()
    clock.user.home.rename(clock.user.user_home / "lost")
    restored = restore(Home(clock.user.home), file, at(time))
    clock.restart(time)
    return restored


@pytest.mark.slow
def test_a_home_saved_by_its_own_task_comes_back_whole(user, file):
    (user.bin / "runbell").symlink_to(PROGRAM)
    user.save(
        "notes", 'echo 鷺が来た; echo kept >> "$RUNBELL_MEMORY_FILE"', memory="true", env="{LEVEL: debug}"
    )
    user.save("nightly", f"runbell backup '{file}'")
    write(user.home / "prompts" / "team" / "look.md", "Look.")
    write(user.user_home / "dotfiles" / "config.toml", "keep_runs = 77  # mine\n")
    (user.home / "config.toml").symlink_to(user.user_home / "dotfiles" / "config.toml")
    user("run", "notes", "--wait")
    user("run", "nightly", "--wait")
    assert file.stat().st_mode & 0o077 == 0
    assert "its daemon is running" in user("restore", file, expect=1).stderr

    new = user.user_home / "new"
    assert "Tasks: 2. Runs: 2." in user("--home", new, "restore", file).stdout
    for name in ("tasks/notes.md", "prompts/team/look.md", "config.toml", "memory/notes.md"):
        assert (new / name).read_bytes() == (user.home / name).read_bytes()
    assert user.json("--home", new, "show", "notes") == user.json("show", "notes")
    assert [run["task"] for run in user.json("--home", new, "runs", "--search", "鷺")] == ["notes"]
    assert user.json("--home", new, "show", "nightly")["status"] == "unknown"


def test_nothing_that_may_have_run_since_the_backup_runs_again(clock, file):
    fired = clock.user.project / "fired"
    say = f'echo $RUNBELL_TASK >> "{fired}"'
    clock.save("hourly", say, schedule="every 1h")
    clock.save("once", say, schedule="at 2030-01-07T09:30")
    clock.save("follower", say, after="{task: held, on: any}")
    clock.save("queued", say)
    clock.save_held("held", schedule="at 2030-01-07T09:00")
    clock.tick("09:00")
    clock.settle("hourly")
    for _ in range(2):
        event = {"trigger": Trigger.WEBHOOK, "scheduled_at": clock.now, "not_before": clock.now}
        runs.add_pending(clock.app.db, "queued", queued=True, **event)
    texts = dict.fromkeys(("kind", "title", "body", "address", "service"), "desktop")
    notices.add(clock.app.db, "hourly", None, now=clock.now, **texts)
    clock.user.save("unseen", say, schedule="once")
    back_up(clock.app, file, clock.now)
    clock.release("held")
    clock.run_through("09:30", "09:31", "10:00")
    before = fired.read_text()
    assert sorted(before.split()) == ["follower", "hourly", "hourly", "once", "queued", "queued", "unseen"]

    lose_home_and_restore(clock, file, "10:01")
    clock.run_through("10:02", "10:03")
    assert (fired.read_text(), notices.due(clock.app.db, clock.now)) == (before, [])
    assert (clock.story("held"), clock.story("once")) == (["09:00 unknown"], ["09:30 skipped: withdrawn"])
    assert clock.story("queued") == ["09:00 skipped: withdrawn"] * 2
    clock.run_through("11:00")
    assert clock.story("hourly") == ["09:00 completed", "10:00 skipped: withdrawn", "11:00 completed"]


@pytest.mark.parametrize("with_secrets", [False, True])
def test_secrets_are_in_a_backup_only_when_asked_for(clock, file, with_secrets):
    user, app = clock.user, clock.app
    write(user.home / "env", "API_KEY=fromtheenvfile01\nREGION=europe-north-one\n")
    write(user.home / "token", "theapistoken0123")
    link = {
        "service": "ntfy",
        "address": "ntfy://phonetopic",
        "server": "",
        "secret": "",
        "chat": "phonetopic",
    }
    write(user.home / "phone.json", json.dumps(link))
    write(user.home / "prompts" / "deploy.pem", "aprivatekey")
    clock.configure('[defaults]\nnotify = ["ntfy://defaulttopic"]\nenv = {DB_PASSWORD = "pw7"}\n')
    keys = {"notify": "{to: [desktop, 'tgram://bottoken/1'], on: [failure]}", "webhook": "{secret: hunter2}"}
    env = "{GH_TOKEN: ghp_writteninthetask, DB: 'pg://me:urlpassword@db/x', MAX_TOKENS: '9'}"
    script = 'echo "it is $API_KEY, $GH_TOKEN, $REGION" | tee "$RUNBELL_MEMORY_FILE"'
    user.install("tee")
    clock.save("job", script, schedule="every 1h", memory="true", env=env, **keys)
    server = "{t: {url: 'https://example.com', headers: {Authorization: Bearer mcpkey}}}"
    clock.save("hooked", "Look.", webhook="true", engine="codex", mcp=server)
    made_up = credentials.reveal(app, "hooked", clock.now)["secret"]
    credentials.sign_in_code(app, clock.now)
    clock.run_through("09:00")
    back_up(app, file, clock.now, with_secrets=with_secrets)

    saved = b"".join(members(file).values())
    secrets = f"fromtheenvfile01 theapistoken0123 aprivatekey defaulttopic bottoken hunter2 mcpkey {made_up}"
    secrets = [*secrets.split(), "phonetopic", "writteninthetask", "urlpassword", '"pw7"']
    assert [each for each in secrets if each.encode() in saved] == (secrets if with_secrets else [])

    left_out = "\n".join(lose_home_and_restore(clock, file, "09:01").manifest.left_out)
    assert [clock.task(name)["state"] for name in ("job", "hooked")] == ["active"] * 2
    assert clock.app.db.execute("SELECT count(*) FROM passes").fetchone() == (0,)
    if not with_secrets:
        assert (user.home / "memory/job.md").read_text() == "it is [secret], [secret], europe-north-one\n"
        assert "MAX_TOKENS" in (user.tasks / "job.md").read_text()
        variable = user.json("get", "job")["webhook"]["secret"].strip("{}").removeprefix("env:")
        assert all(each in left_out for each in ("API_KEY", "GH_TOKEN", "deploy.pem", "hooked", variable))


@pytest.mark.parametrize(
    "text",
    [
        'defaults.env.A_KEY = "hush"\ndefaults.env.B = "b"\nkeep_runs = 5\noverrides."s/t".notify.to = TO\n',
        'overrides."s/t".notify.to = TO\nkeep_runs = 5\ndefaults = {env = {A_KEY = "hush", B = "b"}}\n',
        'keep_runs = 5\n[defaults.env]\nA_KEY = "hush"\nB = "b"\n[overrides."s/t"]\nnotify.to = TO\n',
    ],
)
def test_settings_lose_only_their_secrets_however_they_are_spelt(clock, file, text):
    clock.configure(text.replace("TO", '"ntfy://hush"'))
    back_up(clock.app, file, clock.now)
    saved = tomllib.loads(members(file)["config.toml"].decode())
    assert saved["overrides"]["s/t"]["notify"].pop("to").startswith("{env:NOTIFY_")
    assert saved == {"keep_runs": 5, "defaults": {"env": {"B": "b"}}, "overrides": {"s/t": {"notify": {}}}}


def test_a_repair_starts_nothing_in_a_new_directory_and_tells_what_needs_a_look(clock, file):
    (clock.user.project / "a").mkdir()
    clock.save("each", schedule="every 1h", start_now="true", cwd=f"'{clock.user.project}/*'")
    clock.save("goal", schedule="continuously", max_runs="3")
    clock.save("hooked", webhook="true", env="{A_KEY: hush}")
    credentials.reveal(clock.app, "hooked", clock.now)
    clock.run_through("08:00")
    back_up(clock.app, file, clock.now)
    (clock.user.project / "b").mkdir()
    clock.run_through("08:01", "08:02")
    clock.app.db.close()
    clock.app.home.database.write_bytes(b"spoilt" * 1000)

    restored = restore(clock.app.home, file, at("08:10"))
    assert restored.goals == ["goal"]
    assert restored.left_out == ["hooked: its webhook needs a new secret from `runbell webhook`."]
    clock.restart("08:10")
    clock.run_through("08:10")
    assert clock.story("each@b") == ["08:10 skipped: withdrawn"]


def test_a_damaged_or_newer_file_is_refused_whole(clock, file, tmp_path):
    clock.save("job", "echo hello")
    back_up(clock.app, file, clock.now)
    whole, saved, new = file.read_bytes(), members(file), Home(tmp_path / "new")
    manifest, database = json.loads(saved["runbell-backup.json"]), saved["runbell.db"]

    def listing(**changes):
        return {"runbell-backup.json": json.dumps(manifest | changes)}

    def flipped(at):
        return whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :]

    cases = [
        ("damaged", b""),
        ("damaged", whole[:-30]),
        ("damaged", flipped(len(whole) // 2)),
        ("damaged", flipped(whole.index(b"tasks/job.md") + 20)),
        ("damaged", flipped(len(whole) - 3)),
        ("damaged", {"tasks/job.md": None}),
        ("damaged", {"runbell.db": database[: len(database) // 2]}),
        ("damaged", listing(files=["tasks/../../out"]) | {"tasks/../../out": "x"}),
        ("damaged", listing(files=["tasks/job.md", "tasks/job.md/in"]) | {"tasks/job.md/in": "x"}),
        ("newer", listing(format=2, files=None)),
        ("newer", {"runbell.db": database[:60] + (99).to_bytes(4) + database[64:]}),
    ]
    for why, spoilt in cases:
        file.write_bytes(spoilt if isinstance(spoilt, bytes) else whole)
        if isinstance(spoilt, dict):
            repack(file, spoilt)
        with pytest.raises(RunbellError, match=f"{why}.*Nothing was restored"):
            restore(new, file, clock.now)
        assert not new.root.exists()


@pytest.mark.parametrize(
    ("name", "why"), [("tasks/mine.md", "has tasks"), ("config.toml", "own config.toml")]
)
def test_a_home_with_files_of_its_own_is_left_alone(clock, file, tmp_path, name, why):
    clock.configure("keep_runs = 5\n")
    back_up(clock.app, file, clock.now)
    write((new := Home(tmp_path / "new")).root / name, "# mine\n")
    with pytest.raises(RunbellError, match=why):
        restore(new, file, clock.now)
    assert ((new.root / name).read_text(), new.database.exists()) == ("# mine\n", False)


def test_a_history_is_never_replaced_nor_a_file_that_is_no_backup(clock, file):
    back_up(clock.app, file, clock.now)
    clock.save("job", schedule="every 1h")
    clock.run_through("09:00")
    (clock.user.tasks / "job.md").unlink()
    with pytest.raises(RunbellError, match="has a history"):
        restore(clock.app.home, file, clock.now)
    write(thesis := clock.user.project / "thesis.md", "Years of work.")
    with pytest.raises(RunbellError, match="no backup"):
        back_up(clock.app, thesis, clock.now)
    assert (thesis.read_text(), clock.story()) == ("Years of work.", ["09:00 completed"])


@pytest.mark.slow
def test_a_damaged_database_is_replaced_without_the_log_that_a_killed_daemon_left(user, file):
    user.save("job", "echo saved")
    user("run", "job", "--wait")
    user("backup", file)
    user.save("later", f"echo ran >> '{user.project}/later'", schedule="once")
    user.finished("later")
    user.save("lasting", "touch begun; sleep 900", schedule="once", cwd=user.project)
    wait_for((user.project / "begun").exists, "a run, since an idle daemon empties its log")
    user.end_everything()
    (user.tasks / "lasting.md").unlink()
    assert (user.home / "runbell.db-wal").stat().st_size
    (user.home / "runbell.db").write_bytes(b"")
    assert "`runbell restore FILE`" in user("runs", expect=1).stderr

    assert "Only the database was replaced" in user("restore", file).stdout
    user("run", "job", "--wait")
    assert [(run["task"], run["status"]) for run in user.json("runs")] == [
        ("job", "completed"),
        ("later", "skipped"),
        ("job", "completed"),
    ]
    assert (user.project / "later").read_text() == "ran\n"
    assert (user.home / "runbell-damaged.db-wal").stat().st_size
