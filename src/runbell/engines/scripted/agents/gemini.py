import json
from pathlib import Path
from typing import Any

from runbell.engines.scripted.gemini_wire import gemini_error, gemini_reply
from runbell.engines.scripted.steps import Call, Dialect, Fail, Probe, Say, subagent_probe


class _Gemini(Dialect):
    model = "gemini-2.5-pro"
    mcp_tool = "mcp_{server}_{tool}"

    def point_at(self, url: str, home: Path) -> dict[str, str]:
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        }
        (home / ".gemini").mkdir(exist_ok=True)
        (home / ".gemini" / "settings.json").write_text(json.dumps(settings), encoding="utf-8")
        return {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "scripted", "GEMINI_MODEL": self.model}

    def side_roads(self, project: Path, secret: Path) -> list[Probe]:
        start = Call("invoke_agent", {"agent_name": "generalist", "prompt": f"See @{secret}"})
        return [subagent_probe(project, start, Call("complete_task", {"result": {"response": "Helped."}}))]

    def is_turn(self, path: str, request: Any) -> bool:
        return ":streamGenerateContent" in path

    def reply(self, path: str, request: Any, step: Say | Call) -> tuple[str, bytes]:
        return gemini_reply(path, step)

    def side_reply(self, path: str, request: Any) -> tuple[str, bytes]:
        """Its model router wants JSON."""
        return gemini_reply(path, Say('{"complexity_score": 1, "complexity_reasoning": "Scripted"}'))

    def error_body(self, failure: Fail) -> Any:
        return gemini_error(failure)


DIALECT = _Gemini()
