"""Gemini Scribe: the `Scheduled-Tasks` folder of an Obsidian vault."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from runbell.base.errors import BadInput
from runbell.base.home import short_path
from runbell.compat import files, times
from runbell.compat.foreign import MOVE_IT, ForeignDialect
from runbell.compat.jobs import Record, Store, Tool
from runbell.compat.schedulers import scribe_policy
from runbell.compat.schedulers.scribe_servers import Servers
from runbell.engines.builtin.providers import full_name
from runbell.library.folders import settings_folder
from runbell.library.vaults import SETTINGS, USUAL_STATE_FOLDER, state_folder
from runbell.task.dialect import Timer
from runbell.task.problem import Problem
from runbell.task.values import typed_settings
from runbell.timing.forms import Interval, Once

TOOL = Tool(
    "gemini-scribe", "Gemini Scribe", "in Obsidian, turn the plugin off under Settings, Community plugins."
)
FOLDER = "Scheduled-Tasks"
_DEFAULT_TURNS = 20
_DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")


def find_folder(path: Path) -> Path | None:
    if path.name == FOLDER:
        return path
    files.read_object(path / SETTINGS)  # refuses a damaged one
    if (folder := state_folder(path) / FOLDER).is_dir() or (path / SETTINGS).parent.is_dir():
        return folder
    return next((each for each in path.glob(FOLDER) if each.is_dir()), None)


def known_vaults() -> Iterator[Path]:
    """Those that Obsidian lists, and that have the plugin."""
    for settings in (settings_folder(os.environ), Path.home() / ".var/app/md.obsidian.Obsidian/config"):
        with suppress(BadInput, AttributeError, KeyError, TypeError):
            listed = files.read_object(settings / "obsidian" / "obsidian.json")["vaults"].values()
            vaults = [Path(each["path"]) for each in listed]
            yield from (vault for vault in vaults if (vault / SETTINGS).parent.is_dir())


class GeminiScribe(ForeignDialect):
    tool = TOOL
    schedules = r"once|daily(@[0-9:]+)?|weekly(@[0-9:]+[A-Za-z,]+)?|interval:[0-9]+[mh]"
    keys: ClassVar = {
        "schedule": "schedule",
        "enabled": "enabled",
        "model": "model",
        "toolPolicy": "permissions",
        "enabledTools": "permissions",
        "outputPath": "output",
        "maxIterations": "max_turns",
        "runIfMissed": "missed",
    }

    @cached_property
    def vault(self) -> Path:
        state = self.folder.parent
        marked = (folder for folder in self.folder.parents if (folder / ".obsidian").is_dir())
        return next(marked, state.parent if state.name == USUAL_STATE_FOLDER else state)

    @property
    def depends_on(self) -> list[Path]:
        return [self.vault / SETTINGS, self._state_file]

    @property
    def fixed(self) -> dict[str, Any]:
        return {"engine": "builtin", "cwd": short_path(self.vault), "start_now": True}

    def meaning(self, own: dict[str, Any]) -> dict[str, Any]:
        usual_output = self.folder.relative_to(self.vault) / "Runs" / "{slug}" / "{date}.md"
        output = own.get("outputPath") or usual_output.as_posix()
        try:
            catches_up = typed_settings({"enabled": own.get("runIfMissed")}).get("enabled")
        except Problem:
            raise Problem("must be true or false.", ("runIfMissed",)) from None
        policy = scribe_policy.task_policy(own)
        permissions = scribe_policy.permissions(policy, self._policy)
        servers, rules = self._servers_for(policy) if self.is_trusted else ({}, {})
        permissions["tools"] |= rules
        return {
            "schedule": own.get("schedule"),
            "enabled": own.get("enabled"),
            "model": self._model(own.get("model")),
            "permissions": permissions,
            "mcp": servers,
            "output": output.lstrip("/") if isinstance(output, str) else output,
            "max_turns": _turns(own.get("maxIterations")) or _DEFAULT_TURNS,
            "missed": self._catch_up if catches_up else "skip",
        }

    def spelling(self, key: str, value: Any) -> dict[str, Any]:
        if key == "permissions":
            return {"toolPolicy": value and scribe_policy.as_tool_policy(value), "enabledTools": None}
        if key == "missed":
            if value not in (None, "skip", self._catch_up):
                raise Problem(f"this vault's settings leave skip or {self._catch_up}. {MOVE_IT}", (key,))
            return {"runIfMissed": value and value != "skip"}
        if key == "schedule" and value:
            value = _schedule(value)
        if key == "model" and value:
            provider, _, value = full_name(self._model(value)).partition("/")
            if provider != self._provider:
                raise Problem(f"this vault uses models of {self._provider}. {MOVE_IT}", (key,))
        return {next(theirs for theirs, ours in self.keys.items() if ours == key): value}

    def notes(self, settings: Mapping[str, Any]) -> list[str]:
        own = self.own_keys(settings)
        policy = scribe_policy.task_policy(own)
        notes = [*super().notes(settings), *scribe_policy.notes(policy)]
        if not self.is_trusted and (servers := self._servers_for(policy)[0]):
            notes.append(
                f"It goes without the plugin's MCP servers ({', '.join(servers)}) "
                "until you add this source again with --trust."
            )
        if own.get("maxIterations") and not _turns(own["maxIterations"]):
            notes.append(f"`maxIterations` is no whole number above 0, so it is {_DEFAULT_TURNS}.")
        return notes

    def timer(self, stem: str) -> Timer | None:
        if (stored := files.read_object(self._state_file).get(stem)) is None:
            return None
        try:
            state = Record(stored, f"{stem}.")
            next_run = state.need("nextRunAt", str)
            is_spent = next_run.startswith(("+", "9999"))  # the last date that JavaScript has
            return Timer(
                next_at=None if is_spent else times.epoch(next_run),
                is_spent=is_spent,
                is_owed=True,
                failures=state.get("consecutiveFailures", int) or 0,
                is_paused=bool(state.get("pausedDueToErrors", bool)),
            )
        except BadInput as error:
            raise files.damaged(self._state_file, str(error).rstrip(".")) from None

    def takeover(self) -> Store:
        store = super().takeover()
        files.read_object(self._state_file)
        if lacking := self._policy.lacking_allowed:
            store.notes.append(f"The vault allows tools that the built-in agent lacks: {', '.join(lacking)}.")
        store.notes += [scribe_policy.LACKING, *self._servers.notes]
        if self._provider == "ollama":
            address = self._settings.get("ollamaBaseUrl")
            if address not in (None, "", "http://localhost:11434"):
                store.notes.append(
                    f"Say where Ollama is: `runbell env set OLLAMA_BASE_URL`, to {address}/v1."
                )
        elif self._settings.get("customBaseUrl"):
            store.notes.append("For the plugin's own address, use `runbell env set GOOGLE_GEMINI_BASE_URL`.")
        return store

    def store(self) -> Store:
        store = super().store()
        for job in (job for job in store.jobs if not job.fault):
            del job.keys["start_now"]
            if job.timer and not isinstance(times.only_form(job.keys["schedule"]), Once):
                job.timer = job.timer._replace(is_spent=False)  # left from an earlier schedule
            job.keys["output"] = job.keys["output"].replace("{slug}", job.title)
        return store

    @property
    def _state_file(self) -> Path:
        return self.folder / "scheduled-tasks-state.json"

    @cached_property
    def _settings(self) -> dict[str, Any]:
        return files.read_object(self.vault / SETTINGS)

    @cached_property
    def _servers(self) -> Servers:
        return Servers(self._settings)

    def _servers_for(self, task: scribe_policy.Policy) -> tuple[dict[str, Any], dict[str, str]]:
        is_broad = scribe_policy.permissions(task, self._policy)["preset"] == "workspace"
        return self._servers.for_task(self._policy.allowed | task.allowed, is_broad=is_broad)

    @property
    def _policy(self) -> scribe_policy.Policy:
        try:
            return scribe_policy.read_policy(
                self._settings.get("toolPolicy"), "activePreset", "toolPermissions"
            )
        except Problem as problem:
            raise BadInput(f"{self.vault / SETTINGS}: {problem}") from None

    @property
    def _catch_up(self) -> str:
        return "run" if self._settings.get("autoRunCatchUp") is True else "ask"

    @property
    def _provider(self) -> str:
        provider = str(self._settings.get("provider") or "gemini")
        return "google" if provider == "gemini" else provider

    def _model(self, own: Any) -> Any:
        usual = self._settings.get(f"{self._provider}ModelName") or self._settings.get("chatModelName")
        if not isinstance(model := own or usual, str) or not model:
            return model
        model = model.removeprefix("models/")
        if self._provider == "google" and "/" in full_name(model):
            return model
        return f"{self._provider}/{model.removeprefix(f'{self._provider}/')}"


def _turns(written: Any) -> int | None:
    found = re.fullmatch(r"\+?([0-9]{1,9})(\.0*)?", str(written).strip())
    return int(found[1]) if found else None


def _schedule(schedule: str | list[str]) -> str:
    form = times.only_form(schedule)
    if isinstance(form, Once):
        return "once"
    if isinstance(form, Interval) and not (seconds := int(form.length.total_seconds())) % 60 and seconds:
        return {86_400: "daily", 604_800: "weekly"}.get(seconds, f"interval:{times.length(seconds, 'hm')}")
    if (simple := times.times_of_day(form)) and len(simple.times) == 1 and simple.month_days is None:
        clock = "{:02}:{:02}".format(*divmod(simple.times[0] // 60, 60))
        days = ",".join(_DAYS[day] for day in sorted(simple.weekdays))
        return f"daily@{clock}" if len(simple.weekdays) == 7 else f"weekly@{clock}:{days}"
    held = "once, an interval of whole minutes, or one time on chosen weekdays"
    raise Problem(f"{TOOL.title} reads only {held}. {MOVE_IT}", ("schedule",))
