"""A person's phone, on a real ntfy server or on a stand-in for Telegram's Bot API."""

import json
import re
import shutil
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import NamedTuple

import httpx2
import pexpect

from tests.cluster.site import free_port
from tests.signals.receivers import receiver
from tests.support import missing_program, wait_for, write
from tests.user import PROGRAM

_FETCHED = Path(__file__).parents[2] / ".tools/ntfy/bin/ntfy"
LOGIN = ("me", "p@ss word")
BOT_TOKEN = "123456789:AAtest-token_of-the-stand-in"
PERSON, STRANGER = 1001, 2002


class Notice(NamedTuple):
    id: object
    text: str
    buttons: dict


def link_at_a_terminal(user, *arguments):
    command = ["notify", "link", *arguments]
    return pexpect.spawn(str(PROGRAM), command, env=user.env, encoding="utf-8", timeout=60)


class Phone:
    def notice(self, words, number=1):
        """The one that has those words, once it has come."""
        found = wait_for(lambda: [each for each in self.notices() if words in each.text][number - 1 :], words)
        return found[0]


class NtfyServer:
    """Topics that start with `open` are anyone's, with `public` anyone's to read, and the rest private."""

    def __init__(self, folder):
        self.program = _FETCHED if _FETCHED.exists() else shutil.which("ntfy")
        if not self.program:
            missing_program(
                "ntfy", "micromamba create -y -p .tools/ntfy --override-channels -c conda-forge ntfy"
            )
        self.folder, self.address = folder, f"127.0.0.1:{free_port()}"
        settings = {
            "listen-http": self.address,
            "cache-file": "cache.db",
            "auth-file": "auth.db",
            "auth-default-access": "deny-all",
            "keepalive-interval": "5s",
            "visitor-request-limit-exempt-hosts": "127.0.0.1",
            "visitor-subscription-limit": 1000,
        }
        write(folder / "server.yml", json.dumps(settings))
        self.options = {"cwd": folder, "env": {"HOME": str(folder), "NTFY_PASSWORD": LOGIN[1]}}
        self.start()
        self.administer("user", "add", LOGIN[0])
        self.administer("access", LOGIN[0], "*", "read-write")
        self.administer("access", "everyone", "open*", "read-write")
        self.administer("access", "everyone", "public*", "read-only")

    def start(self):
        command = [self.program, "serve", "-c", "server.yml"]
        self.process = subprocess.Popen(command, **self.options, stderr=subprocess.DEVNULL)
        wait_for(self._is_up, "ntfy to start")

    def stop(self):
        self.process.kill()
        self.process.wait()

    def administer(self, command, *arguments):
        line = [self.program, command, "-c", "server.yml", *arguments]
        done = subprocess.run(line, **self.options, check=True, capture_output=True, text=True)
        return done.stdout + done.stderr

    def _is_up(self):
        with suppress(httpx2.TransportError):
            return httpx2.get(f"http://{self.address}/v1/health", trust_env=False).is_success


class NtfyPhone(Phone):
    def __init__(self, server, topic):
        self.server, self.topic, self.url = server, topic, f"http://{server.address}/{topic}"
        login = "" if topic.startswith("open") else "me:p%40ss%20word@"
        self.address = f"ntfy://{login}{server.address}/{topic}"
        self.http = httpx2.Client(trust_env=False, headers={"Connection": "close"})
        # The server checks a token far faster than a password.
        self.token = re.search(r"tk_\w+", server.administer("token", "add", LOGIN[0]))[0]
        self.login = {"Authorization": f"Bearer {self.token}"}

    def messages(self):
        lines = self.http.get(f"{self.url}/json?poll=1", headers=self.login).content.splitlines()
        return list(map(json.loads, lines))

    def notices(self):
        return [
            Notice(
                each["id"],
                f"{each['title']}\n\n{each['message']}",
                {action["label"]: action for action in each.get("actions", ())},
            )
            for each in self.messages()
            if "title" in each
        ]

    def press(self, notice, label):
        """With only what the button holds, as the apps do."""
        action = notice.buttons[label]
        self.http.post(action["url"], headers=action["headers"], content=action["body"]).raise_for_status()

    def write(self, text):
        self.http.post(self.url, content=text, headers=self.login).raise_for_status()

    def reply(self, notice, text):
        code = re.findall(r"that starts with (\w+)", notice.text)[-1]
        self.write(f"{code.capitalize()} {text}")  # as a phone's keyboard starts a sentence


class Refusal(Exception):
    pass


class BotApi(BaseHTTPRequestHandler):
    def do_POST(self):
        parameters = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        _, token, method = self.path.split("/")
        try:
            if token != f"bot{BOT_TOKEN}":
                raise Refusal(401, "Unauthorized")
            status, reply = 200, {"ok": True, "result": self.server.bot.call(method, parameters)}
        except Refusal as refusal:
            status, description = refusal.args
            reply = {"ok": False, "error_code": status, "description": description}
        with suppress(OSError):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


class TelegramPhone(Phone):
    """One bot, as https://core.telegram.org/bots/api describes it, and the people who write to it."""

    def __init__(self, address):
        self.bare_address = f"tgram://{BOT_TOKEN}?server=http://{address}"
        self.address = self.bare_address.replace("?", f"/{PERSON}?")
        self.sent, self.updates, self.has_webhook = [], [], False
        self.next_update, self._next_message, self._poller = 5000, 1, None
        self._changed = threading.Condition()

    def call(self, method, parameters):
        methods = {"getMe": self._get_me, "sendMessage": self._send_message, "getUpdates": self._get_updates}
        with self._changed:
            return methods[method](**parameters)

    def _get_me(self):
        return {"id": 123456789, "is_bot": True, "first_name": "Bell", "username": "bell_bot"}

    def _send_message(self, chat_id, text, link_preview_options=None, reply_markup=None):
        if chat_id not in (PERSON, STRANGER):
            raise Refusal(400, "Bad Request: chat not found")
        if not 0 < len(text.encode("utf-16-le")) <= 2 * 4096:
            raise Refusal(400, "Bad Request: message is too long")
        message = self._message(chat_id, self._get_me(), text=text, reply_markup=reply_markup)
        self.sent.append(message)
        return message

    def _get_updates(self, offset=0, timeout=0, allowed_updates=None):
        if self.has_webhook:
            raise Refusal(409, "Conflict: can't use getUpdates method while webhook is active")
        self.updates = [each for each in self.updates if each["update_id"] >= offset]
        self._poller = this = object()
        self._changed.notify_all()
        self._changed.wait_for(lambda: self.updates or self._poller is not this, min(timeout, 1))
        if self._poller is not this:
            raise Refusal(409, "Conflict: terminated by other getUpdates request")
        return self.updates[:100]

    def _message(self, chat_id, sender, **fields):
        self._next_message += 1
        chat = {"id": chat_id, "type": "private" if chat_id > 0 else "group"}
        return {
            "message_id": self._next_message,
            "date": int(time.time()),
            "chat": chat,
            "from": sender,
        } | fields

    def wait_for_another_poll(self):
        earlier = self._poller
        wait_for(lambda: self._poller is not earlier, "another poll")

    def notices(self, chat_id=PERSON):
        return [
            Notice(
                each["message_id"],
                each["text"],
                {button["text"]: button for row in each["reply_markup"]["inline_keyboard"] for button in row},
            )
            for each in self.sent
            if each["chat"]["id"] == chat_id
        ]

    def write(self, text, sender=PERSON, chat_id=None, **fields):
        with self._changed:
            person = {"id": sender, "is_bot": False, "first_name": "Someone"}
            message = self._message(chat_id or sender, person, text=text, **fields)
            self.updates.append({"update_id": self.next_update, "message": message})
            self.next_update += 1
            self._changed.notify_all()

    def follow(self, url, **who):
        parameter = re.fullmatch(r"https://t\.me/bell_bot\?start=([A-Za-z0-9_-]{1,64})", url)[1]
        self.write(f"/start {parameter}", **who)

    def press(self, notice, label, **who):
        self.follow(notice.buttons[label]["url"], **who)

    def reply(self, notice, text, **who):
        (original,) = (each for each in self.sent if each["message_id"] == notice.id)
        self.write(text, reply_to_message=original, **who)


@contextmanager
def telegram():
    with receiver(BotApi) as server:
        server.bot = TelegramPhone(server.address)
        yield server.bot
