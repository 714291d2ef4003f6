"""The agents that can be named with no configuration, and what the protocol does not tell of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class Profile:
    title: str
    command: tuple[str, ...] = ()
    install: str
    login: str = ""  # else its program
    folder: tuple[str, str] | None = None  # as for `Site.folder`; else those that have the engine's name
    # The next three are below that folder. Without it, all of the agent's folders are `kept`.
    sessions: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # as in `Needs.sessions`
    kept: tuple[str, ...] = ()  # as in `Needs.kept`
    settings: tuple[str, ...] = ()  # the files there that can name a command
    hosts: tuple[str, ...] = ()
    providers: tuple[str, ...] | None = None  # whose keys it gets when it is confined; else everyone's
    asking_mode: str = "default"  # the one in which it asks the most
    # These choose a model for one start. Asked over the protocol, it would save that as the user's default.
    model_option: str | None = None
    model_variable: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    resume: tuple[str, ...] = ()  # a program beside its own and options; a session's id follows
    tells_usage_live: bool = False
    takes_remote_servers: bool = False  # although it does not say so


KNOWN = {
    "qwen": Profile(
        title="Qwen Code",
        command=("qwen", "--acp"),
        install="npm install -g @qwen-code/qwen-code",
        login="qwen",
        folder=("QWEN_HOME", ".qwen"),
        sessions={"projects": ("*/chats/{id}.jsonl",)},
        settings=("settings.json", ".env"),
        hosts=("chat.qwen.ai", "*.dashscope.aliyuncs.com"),
        providers=("OPENAI", "DASHSCOPE"),
        model_option="--model",
        # Its SDKs' logs are the only sign that it is trying again.
        env={"OPENAI_LOG": "info", "ANTHROPIC_LOG": "info"},
        resume=("qwen", "--resume"),
        tells_usage_live=True,
    ),
    "vibe": Profile(
        title="Mistral Vibe",
        command=("vibe-acp",),
        install="uv tool install mistral-vibe",
        login="vibe-acp --setup",
        folder=("VIBE_HOME", ".vibe"),
        sessions={"logs/session": ("unified/{id}/**/*", "plugins/**/*")},
        kept=("logs/session",),  # a session brings its own plugins, so one from inside must stay there
        settings=("config.toml", "hooks.toml", "trusted_folders.toml", ".env"),
        hosts=("api.mistral.ai",),
        providers=("MISTRAL",),
        asking_mode="ask",
        model_variable="VIBE_ACTIVE_MODEL",
        resume=("vibe", "--resume"),
        tells_usage_live=True,
        takes_remote_servers=True,
    ),
    "goose": Profile(
        title="Goose",
        command=("goose", "acp"),
        install="brew install block-goose-cli",
        login="goose configure",
    ),
    "kimi": Profile(
        title="Kimi CLI", command=("kimi", "acp"), install="uv tool install kimi-cli", login="kimi login"
    ),
    "cursor": Profile(
        title="Cursor",
        command=("cursor-agent", "acp"),
        install="curl -fsS https://cursor.com/install | bash",
        login="cursor-agent login",
    ),
}


def profile_of(name: str) -> Profile:
    setting = f"runbell config set engines.{name}.acp '[PROGRAM, ARGUMENT]'"
    return KNOWN.get(name) or Profile(title=name, install=setting)
