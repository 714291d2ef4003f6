"""A real session bus, with a desktop on it that answers as GNOME does."""

import os
import shutil
import subprocess
import threading
from contextlib import contextmanager, suppress

from tests.support import missing_program


@contextmanager
def desktop_of(user):
    """The process and flags of each request to stay awake."""
    from jeepney import new_method_return
    from jeepney.bus_messages import message_bus
    from jeepney.io.blocking import open_dbus_connection
    from jeepney.low_level import HeaderFields

    program = shutil.which("dbus-daemon") or missing_program("dbus-daemon", "apt install dbus-daemon")
    command = [program, "--session", "--print-address", f"--address=unix:abstract=runbell-{os.getpid()}"]
    asked = []

    def answer(desktop):
        with suppress(OSError), desktop:
            while call := desktop.receive():
                if call.header.fields.get(HeaderFields.member) == "Inhibit":
                    question = message_bus.GetConnectionUnixProcessID(call.header.fields[HeaderFields.sender])
                    asked.append((desktop.send_and_get_reply(question).body[0], call.body[-1]))
                    desktop.send(new_method_return(call, "u", (1,)))

    with subprocess.Popen(command, env=user.env, stdout=subprocess.PIPE, text=True) as bus:
        user.env["DBUS_SESSION_BUS_ADDRESS"] = address = bus.stdout.readline().strip()
        desktop = open_dbus_connection(address)
        desktop.send_and_get_reply(message_bus.RequestName("org.gnome.SessionManager"))
        threading.Thread(target=answer, args=(desktop,), daemon=True).start()
        try:
            yield asked
        finally:
            bus.kill()
