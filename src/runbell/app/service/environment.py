"""What a service, which no shell starts, needs from the shell that installs it."""

import os
import re
import sys
from collections.abc import Iterator, Mapping

from runbell.base.environment import inherited, read_env_file
from runbell.base.home import Home

# These decide where programs, settings and logins are found. None is secret: a unit is widely readable.
_RECORDED = re.compile(
    r"HOME|SHELL|TZ|LANG|LC_ALL|LC_CTYPE|XDG_(CONFIG|DATA|STATE|CACHE)_HOME|PYTHONPATH|LD_LIBRARY_PATH"
    r"|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL|AWS)_CA_BUNDLE|GIT_SSL_CA(INFO|PATH)|CODEX_CA_CERTIFICATE"
    r"|NODE_(EXTRA_CA_CERTS|USE_SYSTEM_CA|USE_ENV_PROXY)"
    r"|GH_CONFIG_DIR|GIT_CONFIG_GLOBAL|GNUPGHOME|CLOUDSDK_CONFIG|AWS_(CONFIG|SHARED_CREDENTIALS)_FILE"
    r"|(NVM|FNM|ASDF_DATA|MISE_DATA|MISE_CONFIG)_DIR|(VOLTA|PNPM|CARGO|RUSTUP|JAVA)_HOME|(PY|RB)ENV_ROOT"
    r"|GO(PATH|ROOT)|OPENCODE_CONFIG(_DIR)?|CODEX_HOME|COPILOT_HOME|GEMINI_CLI_HOME|CLAUDE_CONFIG_DIR"
)
# Keys, with what says where they are sent: a key saved without its address would go to another host.
_KEYS = re.compile(
    r"\w+_(API_KEY|BASE_URL)|(GH|GITHUB|COPILOT_GITHUB|CLAUDE_CODE_OAUTH|HF)(_ENTERPRISE)?_TOKEN"
    r"|(COPILOT_)?GH_HOST|OLLAMA_HOST|CLOUD_ML_REGION|OPENAI_(ORG|PROJECT)_ID"
    r"|(AWS|AZURE|ANTHROPIC|VERTEX|COPILOT_PROVIDER|GOOGLE_(APPLICATION|CLOUD|GENAI)|CLAUDE_CODE_(USE|SKIP))_\w+"
    r"|(?i:(HTTPS?|ALL|NO)_PROXY)",
    re.ASCII,
)
# These describe a terminal, a prompt or a login, or the manager sets them itself.
_OF_THE_SESSION = re.compile(
    r"_.*|PATH|USER|LOGNAME|HOSTNAME|SHLVL|MAIL|TMPDIR|LANGUAGE|(MAN|INFO|F)PATH|EDITOR|VISUAL|PAGER|BROWSER"
    r"|(WAYLAND_)?DISPLAY|XAUTHORITY|XMODIFIERS|WINDOW(ID|PATH)|COLUMNS|LINES|PS\d|STY|GPG_TTY|COMMAND_MODE"
    r"|SSH_(CLIENT|CONNECTION|TTY|AGENT_PID)|INVOCATION_ID|JOURNAL_STREAM|ZSH|NO_COLOR|LS_?COLORS|LaunchInstanceID"
    r"|(TERM|COLOR|CLICOLOR|LESS|HIST|TMUX|ITERM|MOTD|SECURITYSESSION|DESKTOP_|SESSION_|PROMPT_)\w*"
    r"|(XDG|LC|DBUS|XPC|SYSTEMD|GNOME|KDE|GTK|GDK|QT|VTE|KITTY|GHOSTTY|WEZTERM|ALACRITTY|KONSOLE|VSCODE)_\w+"
    r"|(STARSHIP|P9K|HOMEBREW|FNM|NVM|MISE|RUNBELL)_\w+"
)
# Made for one shell or one login: by fnm, by ssh and its agent, by VS Code, or in a temporary folder.
_PASSING = re.compile(r"[/\\]fnm_multishells[/\\]|/\.ssh/agent/|/vscode-ssh-|^(/private)?/(tmp|var/folders)/")
_SSH_AGENT = "SSH_AUTH_SOCK"


def recorded_variables(environ: Mapping[str, str]) -> dict[str, str]:
    own = inherited(environ)
    recorded = {name: value for name, value in sorted(own.items()) if value and _RECORDED.fullmatch(name)}
    if (agent := own.get(_SSH_AGENT)) and not _PASSING.search(agent):
        recorded[_SSH_AGENT] = agent
    return {"PATH": os.pathsep.join(_folders_on_path(own))} | recorded


def _folders_on_path(environ: Mapping[str, str]) -> list[str]:
    """Only a passing link is resolved. Others, such as a Nix profile, are meant to move on with upgrades."""
    folders = filter(os.path.isabs, environ.get("PATH", os.defpath).split(os.pathsep))
    return list(dict.fromkeys(os.path.realpath(each) if _PASSING.search(each) else each for each in folders))


def key_names(environ: Mapping[str, str]) -> list[str]:
    names = (name for name, value in environ.items() if value and not _RECORDED.fullmatch(name))
    return sorted(filter(_KEYS.fullmatch, names))


def keys_only_in_shell(home: Home, environ: Mapping[str, str]) -> list[str]:
    saved = read_env_file(home.env)
    return [name for name in key_names(environ) if name not in saved]


def shortfalls(home: Home, environ: Mapping[str, str]) -> Iterator[str]:
    """What the service will lack besides keys, a message for each kind."""
    own, saved = inherited(environ), read_env_file(home.env)
    passed_on = {*recorded_variables(environ), *saved}
    others = own.keys() - passed_on - {*key_names(own), _SSH_AGENT}
    names = sorted(name for name in others if own[name] and not _OF_THE_SESSION.fullmatch(name))
    # A logon task gets the user's stored variables, which cannot be told here from the shell's own.
    if names and sys.platform != "win32":
        yield f"The service will lack {', '.join(names)}. If runs need one: `runbell env set NAME`."
    agent = own.get(_SSH_AGENT)
    if agent and _SSH_AGENT not in passed_on and "com.apple.launchd" not in agent:  # launchd passes that on
        yield (
            f"The service will lack this login's SSH agent ({_SSH_AGENT}), so git over SSH may fail in runs. "
            "Use an agent with a fixed socket, and repeat this."
        )
    if folders := list(filter(_PASSING.search, _folders_on_path(own))):
        yield f"After a reboot the service may lack {', '.join(folders)}, which PATH has only for now."
    if "AWS_SESSION_TOKEN" in own:
        yield "AWS_SESSION_TOKEN expires, even if it is saved. AWS_PROFILE lets runs renew their own."
