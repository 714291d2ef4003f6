"""A stock Firefox, through its own Marionette protocol. Playwright drives only a build that it downloads."""

import json
import shutil
import socket
import subprocess
from contextlib import contextmanager

from tests.support import missing_program, wait_for, write
from tests.web.browser import TIMEOUT_MS

# No name resolves, so that it cannot reach beyond loopback.
PREFERENCES = {"marionette.port": 0, "network.dns.disabled": True, "network.proxy.type": 0}


@contextmanager
def opened(user):
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        missing_program("firefox", "apt install firefox-esr")
    lines = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in PREFERENCES.items())
    profile = write(user.user_home / "firefox" / "user.js", "".join(lines)).parent
    command = [program, "--headless", "--marionette", "--profile", profile]
    with subprocess.Popen(command, env=user.env | {"PATH": "/usr/bin:/bin"}) as process:
        try:
            told = profile / "MarionetteActivePort"
            port = wait_for(lambda: told.exists() and told.read_text(), "Firefox", 120)
            with socket.create_connection(("127.0.0.1", int(port))) as line, line.makefile("rwb") as stream:
                yield Firefox(stream)
        finally:
            process.kill()


class Firefox:
    def __init__(self, stream):
        self._stream = stream
        self._receive()  # its greeting
        self("NewSession")
        self("SetTimeouts", implicit=TIMEOUT_MS)

    def __call__(self, command, **arguments):
        message = json.dumps([0, 1, f"WebDriver:{command}", arguments]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        assert not error, error["message"]
        return result

    def _receive(self):
        length = b"".join(iter(lambda: self._stream.read(1) or b":", b":"))
        return json.loads(self._stream.read(int(length)))

    def find(self, xpath):
        """Waits for it."""
        (element,) = self("FindElement", using="xpath", value=xpath)["value"].values()
        return element

    def click(self, xpath):
        self("ElementClick", id=self.find(xpath))

    def type(self, xpath, text):
        self("ElementSendKeys", id=self.find(xpath), text=text)
