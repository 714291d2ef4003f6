"""Confining a run: what it sees, what it is told and what it reaches, from its first process to its last."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

import msgspec

from runbell.base.environment import run_variables
from runbell.base.files import write_atomically
from runbell.base.home import Home, expand_path, short_path
from runbell.base.vocabulary import Reason
from runbell.engines.events import Denied
from runbell.engines.needs import Needs
from runbell.engines.protocol import Blocked
from runbell.engines.registry import get_engine
from runbell.library.folders import user_folder
from runbell.library.skills import skill_folders
from runbell.run.confinement import bubblewrap, engine_files, repository, seatbelt, toolchains
from runbell.run.confinement.availability import bubblewrap_on, why_not_installed
from runbell.run.confinement.copies import Copy, kept_in_step
from runbell.run.confinement.hosts import allowed_hosts, denial_for, package_settings
from runbell.run.confinement.network import Network
from runbell.run.confinement.planted import AGENT_SETTINGS, Exposed, clear_up_after
from runbell.run.confinement.probe import check_from_inside
from runbell.run.confinement.variables import FOLDER_VARIABLES, passed_on
from runbell.run.confinement.view import Mount, View, leads_out
from runbell.run.folder import RunFolder, make_private_folder
from runbell.run.place import Place
from runbell.run.recording.recorder import Recorder
from runbell.run.spec import RunSpec
from runbell.run.worktree.state import Checkout
from runbell.task.engines import speaks_acp
from runbell.task.model import Task
from runbell.task.servers import SECRET_REFERENCE, named_servers

_ON_MACOS = sys.platform == "darwin"


def state_folder(spec: RunSpec) -> Path:
    """Its parent holds what the task's runs keep between them. No task's name starts with a dot."""
    return (Home(spec.home).work_folders / ".confined" / quote(spec.name, safe="") / "state").resolve()


def check_folders(task: Task, cwd: Path, env: Mapping[str, str]) -> None:
    """Raises `Blocked` for paths that would undo the confinement."""
    written = {folder: cwd / expand_path(folder) for folder in task.rules.allow_dirs}
    folders = [cwd, *(path.resolve() for path in written.values())]
    for folder in folders:
        if user_folder(env).resolve().is_relative_to(folder):
            fix = "Name a narrower one in `cwd` or `allow_dirs`."
            raise Blocked(Reason.PERMISSIONS, f"The directory {folder} holds your whole home. {fix}")
        if (
            user_folder(env, "XDG_DATA_HOME", ".local/share")
            .resolve()
            .joinpath("runbell")
            .is_relative_to(folder)
        ):
            fix = "Name a narrower one in `cwd` or `allow_dirs`."
            raise Blocked(Reason.PERMISSIONS, f"The directory {folder} holds other tasks' files. {fix}")
    references = SECRET_REFERENCE.findall(msgspec.json.encode(task.mcp).decode())
    written |= {name.strip(): cwd / expand_path(name.strip()) for kind, name in references if kind == "file"}
    for name, path in written.items():
        if leads_out(path, folders):
            fault = f"The task's `{name}` is behind a link that a run can change."
            raise Blocked(
                Reason.PERMISSIONS, f"{fault} If you mean {short_path(path.resolve())}, write that."
            )


@contextmanager
def confined(
    spec: RunSpec, place: Place, scratch: Path, recorder: Recorder, folder: RunFolder
) -> Iterator[Place]:
    """Raises `Blocked` unless it is seen to hold. Every process in it must have ended before it is left."""
    engine, site = get_engine(spec.engine), place.site
    if why := why_not_installed(site.env):
        raise Blocked(Reason.PERMISSIONS, why)
    check_folders(spec.task, place.origin, site.env)
    if not (needs := engine.needs(site, spec.task)):
        raise Blocked(Reason.PERMISSIONS, f"{engine.title} cannot be confined. Use another engine.")
    refused: list[str] = []
    notes: list[str] = []
    with ExitStack() as stack:
        stack.callback(_report, spec, recorder, refused, notes)
        allowed = allowed_hosts(engine, site, spec.task)
        network = stack.enter_context(Network(allowed, site.env, scratch, refused.append))
        enclosure = _Enclosure(spec, place, scratch, needs, notes.append)
        inside = enclosure.place(network, allowed)
        # Without the way to the proxy, which shuts nothing and would take as long as the check.
        walls = inside.site.wrapper[: len(inside.site.wrapper) - len(network.enter)]
        check_from_inside(replace(inside.site, wrapper=walls), enclosure.kept)
        if spec.task.rules.may_edit:
            write_atomically(folder.exposed, msgspec.json.encode(enclosure.exposed()))
        stack.callback(lambda: notes.extend(clear_up_after(folder)))
        stack.enter_context(kept_in_step(enclosure.copies))
        yield inside


def _report(spec: RunSpec, recorder: Recorder, refused: list[str], notes: list[str]) -> None:
    """At the end, since a refused host is neither work done nor a tool call that was refused."""
    worked = recorder.tally.worked
    recorder.events(Denied(denial_for(spec.task, host)) for host in refused)
    recorder.tally.worked = worked
    for note in notes:
        recorder.note(note)


class _Enclosure:
    def __init__(
        self, spec: RunSpec, place: Place, scratch: Path, needs: Needs, note: Callable[[str], None]
    ) -> None:
        self._spec, self._outside, self._site, self._needs = spec, place, place.site, needs
        self._home = place.site.user_home.resolve()
        self.kept = state_folder(spec).parent
        self.copies: list[Copy] = []
        self._view = self._system(private := make_private_folder(scratch))
        self._began = private.stat().st_ctime_ns
        self._view.hide(private.parent)
        self._view.open(scratch, self._kept_folder("state"))
        self._make_home()
        with nullcontext() if spec.task.rules.may_edit else self._view.read_only():
            self._open_project()
        self._give_engine_its_files(note)

    def place(self, network: Network, allowed: list[str]) -> Place:
        view, site, task = self._view, self._site, self._spec.task
        # Cargo's home holds its credentials, so inside it is at its usual place, and empty.
        packages, cargo = package_settings(site.env, allowed), site.folder("CARGO_HOME", ".cargo")
        for file, text in packages.files.items():
            engine_files.put(
                view, self._home / ".cargo" / file.name if file.parent == cargo else file, text.encode()
            )
        env = passed_on(site.env, self._needs.variables) | toolchains.variables(
            site.env, self._home / ".cache"
        )
        # With the project's own folders, which are left out of the PATH outside.
        env["PATH"] = run_variables(Home(self._spec.home), os.environ, task.env).get("PATH", os.defpath)
        env |= {"TMPDIR": "/tmp", **packages.env, **self._needs.env, **task.env, **network.env}
        env |= get_engine(self._spec.engine).state_variables(state_folder(self._spec))
        if _ON_MACOS:
            wrapper, env = seatbelt.confining(view, network.ports), seatbelt.redirect(view, env)
        else:
            wrapper = [*bubblewrap.confining(str(bubblewrap_on(site.env)), view), *network.enter]
        if (checkout := self._outside.checkout) and task.rules.may_edit:
            checkout.wrapper = self._for_own_git(checkout)
        sessions = engine_files.Sessions(view, self._needs)
        return replace(
            self._outside,
            site=replace(site, env=env, wrapper=tuple(wrapper)),
            env_outside=site.env,
            sessions=sessions,
        )

    def exposed(self) -> Exposed:
        place = self._outside
        submodules = [Path(place.checkout.git_dir or "", "modules")] if place.checkout else []
        shared = repository.shared_folders(self._view, place.checkout)
        lists = ([*place.writable, *submodules], shared, self._obeyed)
        return Exposed(self._began, str(self._site.cwd), *(list(map(str, paths)) for paths in lists))

    def _system(self, private: Path | None = None) -> View:
        view = View(private, [self._outside.origin, *self._outside.writable])
        view.show(*map(Path, (seatbelt.SYSTEM if _ON_MACOS else bubblewrap.SYSTEM).split()))
        view.hide(Home(self._spec.home).root)
        return view

    def _kept_folder(self, name: str) -> Path:
        (folder := self.kept / name).mkdir(mode=0o700, parents=True, exist_ok=True)
        return folder

    def _make_home(self) -> None:
        view, site = self._view, self._site
        moved = (Path(site.env[name]) for name in FOLDER_VARIABLES if site.env.get(name))
        view.stand_in(self._home)
        for folder in (site.user_home, Path("/tmp"), Path("/var/tmp"), *moved):
            engine_files.make_folder(view, folder)
        for place, name in toolchains.CACHES_IN_THE_HOME.items():
            view.add(Mount(self._home / place, self._kept_folder(name), is_writable=True))
        servers = (server.argv for server in named_servers(self._spec.task.mcp).values() if server)
        toolchains.show_programs(
            view, site, [site.program, *(expand_path(argv[0]) for argv in servers if argv)]
        )
        for file, data in toolchains.chosen_by_mise(site).items():
            engine_files.put(view, file, data)

    def _open_project(self) -> None:
        view, place, env = self._view, self._outside, self._site.env
        for folder in place.allow_dirs:  # nothing inside could create it
            with suppress(OSError):
                folder.mkdir(parents=True)
        view.open(*place.writable)
        view.protect(
            *(folder / name for folder in {*place.writable, self._site.cwd} for name in AGENT_SETTINGS)
        )
        for folder in place.allow_dirs if place.checkout else place.writable:
            self.copies += repository.protect_repository(view, folder, env)
        if place.checkout:
            self.copies += repository.open_worktree(view, place.checkout, env)
        else:
            self.copies += repository.open_enclosing(view, self._site.cwd, self._home, env)
        named = (path for folder in place.writable for path in repository.named_by_git(folder, env))
        self._obeyed = [path for path in named if any(map(path.is_relative_to, place.writable))]
        if speaks_acp(engine := self._spec.engine):  # its settings in the project go by its name
            self._obeyed += [folder / f".{engine}" for folder in {*place.writable, self._site.cwd}]
        view.protect(*filter(os.path.exists, self._obeyed))
        self._git_settings, self._git_lists = repository.personal_settings(self._site.cwd, env)
        view.show(*self._git_lists)
        engine_files.put(view, self._home / ".gitconfig", self._git_settings)

    def _give_engine_its_files(self, note: Callable[[str], None]) -> None:
        view, needs = self._view, self._needs
        for folder in needs.folders:
            engine_files.make_folder(view, folder)
        for number, folder in enumerate(needs.kept):
            view.follow(folder)
            view.add(
                Mount(folder.resolve(), self._kept_folder(f"{self._spec.engine}-{number}"), is_writable=True)
            )
        view.show(*needs.settings)
        if get_engine(self._spec.engine).is_agent:
            view.show(*skill_folders(self._outside.origin, self._site.env))
        for source, place in needs.unpacked.items():
            view.add(Mount(self._home / ".cache" / place, source))
        for file, data in needs.copies.items():
            engine_files.put(view, file, data)
        self.copies += engine_files.logins(view, needs, note)

    def _for_own_git(self, checkout: Checkout) -> list[str]:
        """Runbell commits what the run left. That may be after a crash, so: no stand-in and no proxy."""
        view, site, settings = self._system(), self._site, self.kept / "gitconfig"
        write_atomically(settings, self._git_settings)
        toolchains.show_programs(view, site, [])
        view.show(settings, *self._git_lists)
        view.open(Path(checkout.path))
        repository.open_worktree(view, checkout, site.env)
        env = passed_on(site.env) | {
            "GIT_CONFIG_GLOBAL": str(settings),
            "GIT_OPTIONAL_LOCKS": "0",
            "LANGUAGE": "en",
        }
        wrapper = (
            seatbelt.confining(view, ())
            if _ON_MACOS
            else bubblewrap.confining(str(bubblewrap_on(site.env)), view)
        )
        return ["/usr/bin/env", "-i", *(f"{name}={value}" for name, value in env.items()), *wrapper]
