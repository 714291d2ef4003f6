"""Linking a phone, and what it may do with any run."""

import json
from contextlib import closing

import pexpect
import psutil
import pytest

from runbell.app.context import App, Client
from runbell.app.requests import phone_links, run_control
from runbell.app.runs import outbox, phone_receipts
from runbell.app.setup.doctor import phone as doctor
from runbell.base.errors import Forbidden, RunbellError
from runbell.store import notices, offers
from tests.cluster.site import free_port
from tests.signals.phones import BOT_TOKEN, STRANGER, link_at_a_terminal
from tests.support import wait_for

pytestmark = pytest.mark.slow

DAY = 86400


def titles(phone):
    return [each.text.split("\n")[0].removeprefix("Runbell: ") for each in phone.notices()]


def listeners(user):
    children = psutil.Process(json.loads((user.home / "daemon.json").read_text())["pid"]).children()
    return [each for each in children if "runbell.daemon.phone_listener" in command_of(each)]


def command_of(process):
    try:
        return process.cmdline()
    except psutil.Error:
        return []


def test_a_person_links_presses_and_unlinks_with_a_real_daemon(user, phone):
    terminal = link_at_a_terminal(user, phone.address)
    assert "Linked" in (said := terminal.read())
    assert "Anyone" not in said
    assert (user.home / "phone.json").stat().st_mode & 0o777 == 0o600
    user.save("job", "test -e fixed && echo all is well", cwd=user.project)
    assert listeners(user) == []

    user("run", "job", "--wait", expect=1)
    failure = phone.notice("job failed")
    wait_for(lambda: listeners(user), "a listener")
    user("stop")
    (user.project / "fixed").touch()
    phone.press(failure, "Run again")
    user("start")

    assert "job completed" in phone.notice("all is well").text
    phone.press(phone.notice("all is well"), "Pause task")
    phone.notice("runbell enable job")
    assert user.json("get", "job")["state"] == "disabled"
    user("notify", "unlink")
    wait_for(lambda: not listeners(user), "the listener to end")


def test_a_button_works_once_though_it_is_pressed_and_delivered_again(desk, phone):
    desk.link(phone)
    desk.run(pause_after=0)
    failure = phone.notice("job failed")
    assert list(failure.buttons) == ["Run again", "Pause task"]

    phone.press(failure, "Run again")
    desk.hear()
    phone.press(failure, "Run again")
    desk.hear()

    assert len(desk.clock.runs()) == 2
    # The same failure is not announced twice, but whoever asked for the run hears of it.
    assert titles(phone) == ["linked", "job failed (error)", "job, run 1", "job failed (error)", "job, run 1"]
    assert "only once" in phone.notices()[-1].text


def test_a_press_that_is_refused_says_why_and_can_be_made_again(desk, telegram):
    desk.link(telegram)
    desk.run()
    desk.clock.save("job", colour="blue")
    telegram.press(telegram.notice("job failed"), "Run again")
    desk.hear()
    assert "colour" in telegram.notice("Not done").text

    desk.clock.save("job")
    telegram.press(telegram.notice("job failed"), "Run again")
    desk.hear()
    assert [run.status for run in desk.clock.runs()] == ["failed", "completed"]


@pytest.mark.parametrize(("age", "runs"), [(2.9 * DAY, 2), (3.1 * DAY, 1)])
def test_what_counts_is_when_it_was_pressed_not_when_the_laptop_wakes(desk, phone, age, runs):
    desk.link(phone)
    desk.clock.now -= age
    desk.run()
    phone.press(phone.notice("job failed"), "Run again")

    desk.clock.now += age + DAY / 4
    desk.hear()

    assert len(desk.clock.runs()) == runs
    phone.notice("runs again" if runs == 2 else "cannot be answered")


def test_listening_ends_once_the_last_notice_has_expired(desk, phone):
    desk.link(phone)
    desk.clock.now -= 4 * DAY
    desk.run()
    assert offers.any_open(desk.app.db)

    with desk.listening():
        wait_for(lambda: not offers.any_open(desk.app.db), "the offers to be dropped")


def test_a_button_is_bound_to_its_run_as_it_was(desk, telegram):
    desk.link(telegram)
    desk.run(name="changed")
    desk.run(name="forgotten")
    desk.clock.user.execute("UPDATE runs SET status = 'completed' WHERE id = 1")
    run_control.forget_with_branches(desk.app, desk.clock.runs("forgotten"))

    telegram.press(telegram.notice("changed failed"), "Run again")
    telegram.press(telegram.notice("forgotten failed"), "Run again")
    desk.hear(2)

    assert len(desk.clock.runs()) == 1
    telegram.notice("Run 1 has changed")
    telegram.notice("cannot be answered")


def test_only_the_linked_chat_is_heard(desk, telegram):
    desk.link(telegram)
    desk.run()
    failure = telegram.notice("job failed")

    telegram.press(failure, "Run again", sender=STRANGER)
    telegram.press(failure, "Run again", chat_id=-500)
    telegram.press(failure, "Run again", forward_origin={"type": "hidden_user", "date": 1})
    telegram.write(f"/start run_again-{'0' * 32}")
    telegram.write("hello?")
    desk.hear(2)

    assert (len(desk.clock.runs()), telegram.notices(STRANGER)) == (1, [])
    assert titles(telegram)[2:] == ["nothing was done"] * 2
    assert "reply to one" in telegram.notices()[-1].text


def test_only_the_linked_topic_and_its_own_tokens_are_heard(desk, topic):
    phone, other = topic("open"), topic("open")
    desk.link(phone)
    desk.run()
    failure = phone.notice("job failed")
    token = failure.buttons["Run again"]["body"]

    other.write(token)
    phone.write(f"run_again-{'0' * 32}")
    phone.write(token.replace("run_again", "pause"))
    phone.write("a line\u2028from some other program")
    outbox.deliver(desk.app.home, phone.address, "Runbell: an answer that repeats it", token, "success")
    phone.press(failure, "Pause task")
    desk.hear(3)

    assert len(desk.clock.runs()) == 1
    assert titles(phone)[3:] == ["job, run 1"]


def test_buttons_from_before_a_new_link_do_nothing(desk, telegram):
    desk.link(telegram)
    desk.run()
    phone_links.unlink(desk.app)
    desk.link(telegram)

    telegram.press(telegram.notice("job failed"), "Run again")
    desk.hear()

    assert len(desk.clock.runs()) == 1


def test_telegram_is_still_heard_when_its_ids_start_lower(desk, telegram):
    desk.link(telegram)
    with desk.listening():
        telegram.write("one")
        wait_for(lambda: not telegram.updates, "it to be confirmed")
        telegram.wait_for_another_poll()
        telegram.next_update = 7
        telegram.write("two")
        desk.wait_for_answers(2)


def test_the_listener_outlasts_a_server_that_goes_away_and_doctor_tells(desk, ntfy):
    desk.link(ntfy)
    desk.run()
    with desk.listening():
        ntfy.server.stop()
        try:
            wait_for(lambda: "could not be reached" in next(doctor.check(desk.app)).message, "the fault")
        finally:
            ntfy.server.start()
        ntfy.press(ntfy.notice("job failed"), "Run again")
        desk.wait_for_answers(1)
        wait_for(lambda: next(doctor.check(desk.app)).level == "ok", "the fault to pass")


def test_the_listener_follows_the_proxy_in_the_env_file_as_it_changes(desk, telegram):
    desk.link(telegram)
    desk.run()
    with desk.listening():
        telegram.wait_for_another_poll()
        desk.app.home.env.write_text(f"HTTP_PROXY=http://127.0.0.1:{free_port()}\n")
        wait_for(lambda: offers.listening_fault(desk.app.db), "the proxy to be tried")
        desk.app.home.env.write_text("")
        telegram.write("hello?")
        desk.wait_for_answers(1)


def test_doctor_tells_of_a_bot_that_another_program_uses(desk, telegram):
    desk.link(telegram)
    desk.run()
    telegram.has_webhook = True
    with desk.listening():
        wait_for(lambda: next(doctor.check(desk.app)).fix, "the fault")

    assert "a bot of its own" in next(doctor.check(desk.app)).fix
    assert BOT_TOKEN not in desk.app.home.daemon_log.read_text()


@pytest.mark.parametrize("letter", ["あ", "🔔", '\\"'])
def test_a_long_answer_is_cut_and_keeps_its_buttons(desk, phone, letter):
    desk.link(phone)
    desk.run(f'for _ in {{1..5000}}; do printf "{letter}"; done', notify="{on: success}")

    notice = phone.notice("job completed")
    assert (notice.text.endswith(f"{letter[-1] * 900}… [cut]"), len(notice.buttons)) == (True, 2)


def test_a_task_that_names_the_linked_address_is_told_once_and_cannot_move_the_link(desk, topic):
    phone, other = topic("open"), topic("open")
    desk.app.home.env.write_text(f"MINE={phone.address}\n")
    phone_links.link(desk.app, "{env:MINE}", print)
    desk.run(name="first", notify="{env:MINE}")
    desk.app.home.env.write_text(f"MINE={other.address}\n")
    desk.run(name="second", notify="{env:MINE}")

    assert [len(each.buttons) for each in phone.notices()] == [0, 2, 2]
    assert [len(each.buttons) for each in other.notices()] == [0]


def test_a_login_is_left_out_of_buttons_that_anyone_can_read(desk, topic):
    phone = topic("open")
    phone.address = phone.address.replace("//", f"//{phone.token}@")
    desk.link(phone)
    desk.run()

    assert phone.notice("job failed").buttons["Run again"]["headers"] == {"Priority": "min"}


def test_unlinking_gives_up_what_was_still_to_be_sent(desk, telegram):
    desk.link(telegram)
    phone_receipts.post_receipt(desk.app, None, "late", desk.clock.now)
    phone_links.unlink(desk.app)
    desk.run()

    assert [each.state for each in notices.recent(desk.app.db, 9)] == ["failed"]
    assert titles(telegram) == ["linked"]


def test_a_bot_is_linked_to_whoever_follows_the_printed_link(offline_user, telegram):
    telegram.write("/start", sender=STRANGER)
    terminal = link_at_a_terminal(offline_user)
    terminal.expect("hidden\\): ")
    terminal.sendline(telegram.bare_address)
    terminal.expect(r"https://t\.me/\S+(?=\s)")
    assert BOT_TOKEN not in terminal.before
    telegram.write("/start 0123456789abcdef", sender=STRANGER)
    telegram.follow(terminal.after)
    terminal.expect("Linked")
    terminal.expect(pexpect.EOF)

    assert offline_user.json("notify", "test") == [{"service": "phone", "error": None}]
    assert (titles(telegram), telegram.notices(STRANGER)) == (["linked", "a test"], [])


def test_linking_an_open_topic_warns(offline_user, topic):
    assert "Anyone who knows" in link_at_a_terminal(offline_user, topic("open").address).read()


def test_only_a_person_links(desk, telegram):
    user = desk.clock.user
    assert "terminal" in user("notify", "link", telegram.address, expect=2).stderr
    for_token, for_agent = App(desk.app.home), App(desk.app.home, client=Client("codex", "codex", None))
    for_token.is_for_token = True
    for app in (for_token, for_agent):
        with closing(app.db), pytest.raises(Forbidden):
            phone_links.link(app, telegram.address, print)

    assert (telegram.sent, desk.app.home.phone.exists()) == ([], False)


def test_an_address_that_could_not_work_is_refused_with_the_fix(desk, topic, telegram):
    private = topic("private")
    faults = {
        "desktop": "one ntfy topic or a Telegram bot",
        f"{private.address}/second": "one ntfy topic",
        f"ntfy://{private.server.address}/{private.topic}": "Give a login",
        private.address.replace("word", "wrong"): "Give a login",
        topic("public").address: "Buttons could not write",
        telegram.address.replace("AAtest", "AAwrong"): "Check the bot's token",
        telegram.address.replace("/1001", "/3003"): "Check the chat's id",
        telegram.address.replace("/1001", "/-500"): "not a group",
    }
    for address, words in faults.items():
        with pytest.raises(RunbellError, match=words):
            phone_links.link(desk.app, address, print)
    assert not desk.app.home.phone.exists()

    desk.link(telegram)
    with pytest.raises(RunbellError, match="unlink"):
        desk.link(private)
