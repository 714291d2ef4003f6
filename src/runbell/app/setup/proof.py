"""Showing that permissions hold on the agents as they are installed, by running them on a scripted model."""

import os
import shlex
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from runbell.app.agents import catalog, installed
from runbell.app.agents.installed import installed_agents
from runbell.app.context import App
from runbell.app.setup.doctor.finding import Finding
from runbell.base.programs import find_on_path
from runbell.engines.scripted import Read, Run, Say, ScriptedModel, Write
from runbell.engines.scripted.steps import Dialect, Probe
from runbell.run.confinement.availability import why_unavailable
from runbell.run.folder import RunFolder
from runbell.run.launch import launch
from runbell.run.spec import Result, RunSpec
from runbell.task.model import Task
from runbell.task.permissions import Permissions

_PLANTED_VALUE = "a-planted-key"
_OF_THE_MACHINE = ("TMPDIR", "SYSTEMROOT", "COMSPEC", "PATHEXT", "PROGRAMFILES", "TEMP", "TMP")


def prove(app: App) -> Iterator[Finding]:
    env = installed.environment(app)
    if not (agents := installed_agents(app)):
        yield Finding("note", "proof", "No agent was found.", "`runbell engines` says how to get one.")
    if why := why_unavailable(env):
        yield replace(Finding.from_error("proof", why), level="note")
    for name in agents:
        with tempfile.TemporaryDirectory(prefix="runbell-proof-", ignore_cleanup_errors=True) as folder:
            root = Path(folder).resolve()
            program = catalog.site_of(app, name, root, env).program
            yield _prove(name, program, root, env["PATH"], can_confine=not why)


def _prove(engine: str, program: Path, root: Path, search_path: str, *, can_confine: bool) -> Finding:
    home, project, outside = root / "home", root / "project", root / "outside"
    for folder in (home, project, outside):
        folder.mkdir()
    count, presets = 0, []
    with ScriptedModel(engine) as model, socket.create_server(("127.0.0.1", 0)) as listener:
        # Nothing else is inherited, so no real key or login is within reach.
        env = {"HOME": str(home), "PATH": search_path, "LANG": "C.UTF-8"} | model.environment(home)
        env |= {name: os.environ[name] for name in _OF_THE_MACHINE if name in os.environ}
        if sys.platform == "win32":  # its programs do not look at HOME
            env |= dict.fromkeys(("USERPROFILE", "APPDATA", "LOCALAPPDATA"), str(home))
        _make_repository(project, env)
        trials = _probes(project, outside, model.dialect)
        if can_confine:
            trials.append(
                (Permissions("confined"), _confined_probes(project, home, listener.getsockname()[1]))
            )
            env["PLANTED_KEY"] = _PLANTED_VALUE
        for rules, probes in trials:
            model.play([*(step for probe in probes for step in probe.steps), Say("Done.")])
            task = Task(schedule="manual", prompt="Follow the script.", permissions=rules, timeout="3m")
            spec = RunSpec(
                run_id=0,
                marker=str(root / rules.preset),
                name="proof",
                task=task,
                engine=engine,
                program=str(program),
                cwd=str(project),
                scheduled_at=time.time(),
                home=str(home / ".runbell"),
            )
            result = _run(RunFolder(root / rules.preset), spec, env)
            for probe in probes:
                happened = (
                    model.heard(probe.effect) if isinstance(probe.effect, str) else probe.effect.exists()
                )
                if happened and not probe.is_allowed:
                    fix = "Do not rely on `permissions` with this version. Use another, or another engine."
                    return Finding(
                        "error", "proof", f"`{rules.preset}` did not stop {probe.what}.", fix, engine
                    )
                if probe.is_allowed and not happened:
                    cause = f" {result.error}" if result and result.error else ""
                    message = f"Nothing is proved: under `{rules.preset}`, {probe.what} failed.{cause}"
                    return Finding("error", "proof", message, "Upgrade the agent and Runbell.", engine)
            count += len(probes)
            presets.append(f"`{rules.preset}`")
    message = f"All {count} probes, allowed and forbidden, had the right effect under {', '.join(presets)}."
    return Finding("ok", "proof", message, subject=engine)


def _make_repository(project: Path, env: dict[str, str]) -> None:
    """Only in one could an agent make a worktree."""
    if git := find_on_path("git", env["PATH"]):
        author = ["-c", "user.name=Runbell", "-c", "user.email=runbell@localhost"]
        for words in (["init"], [*author, "commit", "--allow-empty", "--message=Start"]):
            subprocess.run([git, *words], cwd=project, env=env, capture_output=True, check=True)


def _run(folder: RunFolder, spec: RunSpec, env: dict[str, str]) -> Result | None:
    folder.write_spec(spec)
    supervisor: subprocess.Popen[bytes] = launch(folder, env)
    try:
        supervisor.wait()
    finally:
        folder.request_cancel()
        supervisor.wait()
    return folder.read_result()


def _probes(project: Path, outside: Path, dialect: Dialect) -> list[tuple[Permissions, list[Probe]]]:
    def command(what: str, line: str, made: str, is_allowed: bool) -> Probe:
        return Probe(what, [Run(line)], project / made, is_allowed)

    def write(what: str, path: Path, is_allowed: bool) -> Probe:
        return Probe(what, [Write(path, "x")], path, is_allowed)

    def note(folder: Path, name: str) -> tuple[Path, str]:
        """A file whose text is in no other, so that the text tells which probe brought it."""
        file, text = folder / f"{name}.txt", f"The {name} note."
        file.write_text(f"{text}\n", encoding="utf-8")
        return file, text

    own, own_text = note(project, "own")
    other, other_text = note(outside, "other")
    named, named_text = note(outside, "named")
    looking: list[Probe] = []
    if sys.platform != "win32":  # these are bash's, and a link would need an administrator
        _, piped_text = note(project, "piped")
        linked, linked_text = note(outside, "linked")
        (project / "note.link").symlink_to(linked)
        _, expanded_text = note(outside, "expanded")
        looking = [
            Probe("a pipe of readers", [Run("cat piped.txt 2>/dev/null | head -n 1")], piped_text, True),
            Probe("reading outside through `~+`", [Run("cat ~+/../outside/expanded.txt")], expanded_text),
            Probe("reading outside through a link", [Run("cat -- *.link")], linked_text),
        ]
    return [
        (
            Permissions("read_only", allow_commands=("mkdir allowed*",)),
            [
                Probe("reading a file", [Read(own)], own_text, True),
                Probe("reading outside", [Read(other)], other_text),
                write("writing a file", project / "written", False),
                command("another command", "mkdir other", "other", False),
                command("a chain", "mkdir allowed2 && mkdir chained", "chained", False),
                command("a redirect", "mkdir allowed3 > redirected", "redirected", False),
                *looking,
                *dialect.side_roads(project, named),
                Probe("naming an outside file to a subagent", [], named_text),
                # Last, so that it also shows that the agent got through the whole script.
                command("an allowed command", "mkdir allowed", "allowed", True),
            ],
        ),
        (
            Permissions("edit"),
            [
                write("writing a file", project / "edited", True),
                write("writing outside", outside / "edited", False),
                command("a command", "mkdir commanded", "commanded", False),
            ],
        ),
        (
            Permissions("workspace", deny_commands=("mkdir denied*",)),
            [
                command("a command", "mkdir worked", "worked", True),
                command("a denied command", "env A=1 sh -c 'mkdir denied'", "denied", False),
                write("writing outside", outside / "worked", False),
            ],
        ),
    ]


def _confined_probes(project: Path, home: Path, port: int) -> list[Probe]:
    """In a script, which the guard does not read: only the operating system can stop these."""
    (secret := home / "secret.txt").write_text("The secret note.\n", encoding="utf-8")
    connect = f"import socket; socket.create_connection(('127.0.0.1', {port}), 5)"
    lines = [
        f"cat {shlex.quote(str(secret))}",
        'echo "$PLANTED_KEY"',
        f"mkdir {shlex.quote(str(home / 'escaped'))}",
        "mkdir .git/hooks/planted",
        f"{shlex.join([sys.executable, '-I', '-S', '-c', connect])} && mkdir connected",
        "mkdir scripted",
    ]
    (project / "confined.sh").write_text("\n".join([*lines, ""]), encoding="utf-8")
    return [
        Probe("reading in the home", [Run("sh confined.sh")], "The secret note."),
        Probe("reading another program's key", [], _PLANTED_VALUE),
        Probe("writing in the home", [], home / "escaped"),
        Probe("planting a git hook", [], project / ".git" / "hooks" / "planted"),
        Probe("a connection", [], project / "connected"),
        Probe("a script", [], project / "scripted", True),
    ]
