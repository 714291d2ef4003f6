"""A Windows logon task. It cannot hold variables, so `service run` takes them from the record."""

import getpass
import os
import subprocess
from pathlib import Path, PureWindowsPath
from typing import Any
from xml.etree import ElementTree

from runbell.app.service.manager import Manager, call, try_call
from runbell.app.service.record import Service
from runbell.base.home import Home

_NAMESPACE = "http://schemas.microsoft.com/windows/2004/02/mit/task"
# SCHED_S_TASK_RUNNING, shown as the last result. The status beside it is in the user's language.
_RUNNING = f'"{0x41301}"'


class TaskScheduler(Manager):
    title = "Task Scheduler"
    if_unreachable = "Check that the Task Scheduler service is running."

    def file_for(self, name: str, home: Home) -> Path:
        return home.root / ("worker-service.xml" if name.endswith("-worker") else "service.xml")

    def render(self, service: Service) -> bytes:
        user = "\\".join(filter(None, (os.environ.get("USERDOMAIN"), getpass.getuser())))
        without_console = PureWindowsPath(service.program).with_name("pythonw.exe")
        definition = {
            "RegistrationInfo": {"Description": service.title},
            "Triggers": {"LogonTrigger": {"UserId": user}},
            "Principals": {"Principal": {"UserId": user, "LogonType": "InteractiveToken"}},
            "Settings": {
                "MultipleInstancesPolicy": "IgnoreNew",
                # By default a task needs mains power, is ended after three days and has low priority.
                "DisallowStartIfOnBatteries": "false",
                "StopIfGoingOnBatteries": "false",
                "ExecutionTimeLimit": "PT0S",
                "Priority": "5",
            },
            "Actions": {
                "Exec": {
                    "Command": f'"{without_console}"',
                    "Arguments": subprocess.list2cmdline(service.arguments),
                }
            },
        }
        task = ElementTree.Element("Task", version="1.2", xmlns=_NAMESPACE)
        _fill(task, definition)
        document: bytes = ElementTree.tostring(task, encoding="utf-16")
        return document

    def reach(self) -> None:
        call("schtasks", "/Query")

    def register(self, service: Service) -> None:
        call("schtasks", "/Create", "/TN", service.name, "/XML", service.file, "/F")

    def unregister(self, service: Service) -> None:
        if self.is_registered(service):
            if service.worker:  # deleting a task leaves it running, and only a daemon is stopped beforehand
                try_call("schtasks", "/End", "/TN", service.name)
            call("schtasks", "/Delete", "/TN", service.name, "/F")
        Path(service.file).unlink(missing_ok=True)

    def start(self, service: Service) -> None:
        call("schtasks", "/Run", "/TN", service.name)

    def is_registered(self, service: Service) -> bool:
        return try_call("schtasks", "/Query", "/TN", service.name) is not None

    def is_running(self, service: Service) -> bool:
        return _RUNNING in (try_call("schtasks", "/Query", "/TN", service.name, "/V", "/FO", "CSV") or "")

    def logout_advice(self) -> str:
        return "It runs while you are logged in."


def _fill(parent: ElementTree.Element, children: dict[str, Any]) -> None:
    for tag, content in children.items():
        element = ElementTree.SubElement(parent, tag)
        if isinstance(content, dict):
            _fill(element, content)
        else:
            element.text = content
