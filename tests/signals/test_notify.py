import re

import pytest
import requests

from runbell.app.requests import run_control
from runbell.app.runs import outbox, results
from runbell.app.scheduler.rounds import tick
from runbell.engines.shared.queueing import no_connection
from runbell.notify import sending
from runbell.run.inputs.prompt import fill, says_nothing
from runbell.run.spec import Result
from runbell.store import notices
from tests.cluster.site import free_port
from tests.signals.receivers import Mail, Web, receiver
from tests.support import wait_for, write
from tests.user import task_text

pytestmark = pytest.mark.slow


@pytest.fixture
def web():
    with receiver(Web) as server:
        yield server


@pytest.fixture
def heard(clock, web):
    """Runs the task `job` with each script in turn, and returns the titles that arrived."""
    clock.configure(f'[defaults]\nnotify = "json://{web.address}/all"\n')

    def run(*scripts, **keys):
        for script in scripts:
            clock.save("job", script, **keys)
            run_control.run_now(clock.app, "job", clock.now)
            clock.run_through(None)
        while outbox.deliver_due(clock.app, clock.now):
            pass
        return [each.get("title", each["path"]).removeprefix("Runbell: ") for each in web.got]

    return run


def test_a_repeated_failure_alerts_once_and_so_does_its_recovery(heard):
    assert heard("true", "false", "false", "true", "true") == ["job failed (error)", "job has recovered"]


def test_another_failure_is_told_and_another_number_is_not(heard):
    scripts = (f"echo {error} >&2; false" for error in ("full at 9:01", "full at 9:02", "expired"))
    assert heard(*scripts, pause_after=0) == ["job failed (error)"] * 2


def test_a_check_that_fails_for_another_cause_is_told_again(heard, web):
    preamble = "the same long preamble " * 20
    faults = ("a.py::test_1 in 0.2s Mon", "a.py::test_1 in 0.7s Tue", "a.py::test_2 in 0.2s Tue")
    scripts = (f"echo {preamble} FAILED {fault} > said" for fault in faults)

    assert heard(*scripts, verify="cat said; false", pause_after=0) == ["job failed (verify)"] * 2
    assert sorted("test_2" in each["message"] for each in web.got) == [False, True]


def test_an_end_before_stop_when_succeeds_is_told_as_giving_up(heard, clock, web):
    clock.save("late", schedule="every 1h", until="90m", stop_when="'false'", notify="{on: success}")
    clock.save("met", schedule="every 1h", until="90m", stop_when="'true'")
    clock.run_through("09:00", "09:01")

    assert sorted(heard()) == ["late completed", "late gave up", "met is done"]
    (notice,) = (each for each in web.got if "gave up" in each["title"])
    assert (notice["type"], "`until` before `stop_when`" in notice["message"]) == ("failure", True)


def test_a_quiet_run_tells_nothing_and_keeps_the_last_real_answer(heard, web):
    quiet, recall = "printf 'All is well.\\n\\n**NOTHING_TO_REPORT**'", 'echo "after $RUNBELL_LAST_OUTPUT"'
    heard('echo "first$RUNBELL_LAST_RUN_AT"', quiet, quiet, recall, "true", notify="{on: change}")
    assert sorted(each["message"] for each in web.got) == ["after first", "first"]


def test_the_marker_counts_however_it_is_dressed_but_only_at_the_end():
    quiet = ['"M"', "**M**.", "`M`\r\n", "Looked.\n\nM", "All is well. M", "```\nM\n```", "「M」。", "_M_"]
    told = ["M\nBut the disk is full.", "a: broken\nb: M", "I will not say M", "a: broken\n- M", "M_2"]
    found = [text for text in quiet + told if says_nothing(text.replace("M", "NOTHING_TO_REPORT"))]
    assert found == quiet
    assert says_nothing(r"NOTHING\_TO\_REPORT")


def test_a_first_run_leaves_no_gap_in_its_prompt():
    prompt = fill("Since {{last_run_at}}: {{last_output}}", {"last_run_at": "", "last_output": ""})
    assert prompt == "Since the beginning (this is the first run): "


def test_a_prompt_that_cannot_be_delivered_is_told_once(heard, clock, web):
    clock.save("job", schedule="once")
    refused = no_connection("Codex", "refused")
    result = Result(
        status=refused.status, reason=refused.reason, error=refused.error, retry=refused.retry, finished_at=0
    )
    clock.runner.start, clock.runner.poll = lambda *_: None, lambda *_: result
    for _ in range(9):
        clock.now += 60
        tick(clock.app, clock.runner, clock.now, up_since=clock.up_since)
        results.collect(clock.app, clock.now, clock.runner)

    assert (clock.runs()[0].attempt > 5, heard()) == (True, ["job cannot deliver its prompt"])


def test_a_block_and_a_pause_are_told(heard):
    heard("true", "true", cwd="/nowhere")
    assert heard("false", "false", pause_after=2) == [
        "job is blocked (cwd)",
        "job failed (error)",
        "job is paused after 2 failures",
    ]


def test_a_change_brings_the_answer_and_nothing_to_report_only_pings(heard, web):
    notify = f"{{on: change, ping: 'http://{web.address}/alive'}}"

    titles = heard("echo a", "echo a", "echo NOTHING_TO_REPORT", "echo b", notify=notify)

    assert titles.count("/alive") == 4
    assert [each["message"] for each in web.got if "message" in each] == ["a", "b"]


def test_an_end_an_approval_and_a_broken_file_are_told_once(heard, clock, web):
    clock.save("short", schedule="every 1h", max_runs=1)
    broken = clock.save("broken", schedule="every 1h")
    broken.write_text("---\nschedule: never ever\n---\ntrue")
    write(
        clock.user.project / ".runbell/tasks/new.md", task_text("true", notify=f"json://{web.address}/theirs")
    )
    clock.user("source", "add", ".", "--name", "repo")
    clock.app.reload_settings()

    clock.run_through("09:00", "09:01", "10:00")

    assert sorted(heard()) == ["broken cannot run", "repo/new waits for approval", "short is done"]
    assert {each["path"] for each in web.got} == {"/all"}


def test_delivery_is_retried_after_a_restart_without_running_again(heard, clock, web):
    web.status = 503
    assert heard("false") == []
    web.status = 200

    clock.restart("08:01")

    assert heard() == ["job failed (error)"]
    (notice,) = notices.recent(clock.app.db, 9)
    assert (notice.state, notice.attempts, notice.address, len(clock.runs())) == ("sent", 2, "", 1)


def test_the_daemon_sends_mail_as_text_and_logs_no_address(user):
    with receiver(Mail) as mail:
        user("env", "set", "MAIL", f"mailto://{mail.address}?from=bell@example.com&to=secret-box@example.com")
        user.save("job", "echo '<img src=x> & done'", notify="{to: {env:MAIL}, on: success}")
        user("run", "job", "--wait")
        wait_for(lambda: user.json("show", "job")["notifications"][0]["state"] == "sent", "the mail")
        assert user.json("notify", "test", "job") == [{"service": "{env:MAIL}", "error": None}]

    assert mail.got[0]["Subject"] == "Runbell: job completed"
    assert (mail.got[0].get_content_type(), mail.got[0].get_content().strip()) == (
        "text/plain",
        "<img src=x> & done",
    )
    assert (
        "secret-box"
        not in user("notify", "test", "job", expect=1).stdout + (user.home / "daemon.log").read_text()
    )


def test_a_pasted_slack_url_works_with_no_mention_and_within_its_limit(web, monkeypatch):
    send = requests.Session.request
    monkeypatch.setattr(
        requests.Session,
        "request",
        lambda self, method, url, **rest: send(
            self, method, f"http://{web.address}/{url.split('/', 3)[3]}", **rest
        ),
    )
    answer = "<!channel> <https://example.com|your bank> " + "x" * 50_000

    sending.send("https://hooks.slack.com/services/T0001/B0002/abcdefgh", "Title", answer, "success", {})

    (sent,) = web.got
    text = sent["attachments"][0]["text"]
    assert sent["path"] == "/services/T0001/B0002/abcdefgh"
    assert ("<!channel>" in text, "<https:" in text, text.endswith("[cut]")) == (False, False, True)


def test_the_desktop_gets_no_markup(user):
    write(user.bin / "notify-send", '#!/bin/sh\nprintf "%s\\n" "$@" > "$HOME/shown"').chmod(0o755)

    sending.send("desktop", "-t", "<b>bold</b>", "success", user.env)

    assert (user.user_home / "shown").read_text().split()[1:] == ["--", "-t", "&lt;b&gt;bold&lt;/b&gt;"]


@pytest.mark.parametrize("letter", ["あ", "a", '"', "🔔"])
def test_a_long_answer_reaches_ntfy_as_a_message(topic, letter):
    phone = topic("open")

    sending.send(phone.address, "題名", letter * 5000, "success", {})

    (message,) = phone.messages()
    assert re.fullmatch(f"{letter}{{600,}}… \\[cut\\]", message["message"])


@pytest.mark.parametrize("scheme", ["json", "jsons", "http", "https"])
def test_notices_go_through_the_proxy_in_the_env_file(offline_user, web, scheme):
    is_secure = scheme.endswith("s")
    offline_user("env", "set", "HTTPS_PROXY" if is_secure else "HTTP_PROXY", f"http://{web.address}")
    nobody = f"127.0.0.1:{free_port()}"

    offline_user("notify", "test", f"{scheme}://{nobody}/hook", expect=int(is_secure))

    assert [each["path"] for each in web.got] == [nobody if is_secure else f"http://{nobody}/hook"]
