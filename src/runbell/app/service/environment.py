"""What a service, which no shell starts, needs from the shell that installs it."""

import os
import re
from collections.abc import Mapping

from runbell.base.environment import inherited, read_env_file
from runbell.base.home import Home

# These decide where programs, settings and logins are found. None is secret: a unit is widely readable.
_RECORDED = re.compile(
    r"HOME|SHELL|TZ|LANG|LC_ALL|LC_CTYPE|XDG_(CONFIG|DATA|STATE|CACHE)_HOME|PYTHONPATH|LD_LIBRARY_PATH"
    r"|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS|GH_CONFIG_DIR"
    r"|OPENCODE_CONFIG(_DIR)?|CODEX_HOME|COPILOT_HOME|GEMINI_CLI_HOME|CLAUDE_CONFIG_DIR"
)
# Keys, with what says where they are sent: a key saved without its address would go to another host.
_KEYS = re.compile(
    r"\w+_(API_KEY|BASE_URL)|(GH|GITHUB|COPILOT_GITHUB|ANTHROPIC_AUTH|CLAUDE_CODE_OAUTH|HF)_TOKEN"
    r"|AWS_(ACCESS_KEY_ID|SECRET_ACCESS_KEY|BEARER_TOKEN_BEDROCK|PROFILE|REGION)"
    r"|GOOGLE_(APPLICATION_CREDENTIALS|CLOUD_PROJECT|CLOUD_LOCATION|GENAI_USE_VERTEXAI)"
    r"|CLAUDE_CODE_USE_(BEDROCK|VERTEX)|(?i:(HTTPS?|ALL|NO)_PROXY)",
    re.ASCII,
)


def recorded_variables(environ: Mapping[str, str]) -> dict[str, str]:
    own = inherited(environ)
    folders = dict.fromkeys(filter(os.path.isabs, own.get("PATH", os.defpath).split(os.pathsep)))
    recorded = {name: value for name, value in sorted(own.items()) if value and _RECORDED.fullmatch(name)}
    return {"PATH": os.pathsep.join(folders)} | recorded


def key_names(environ: Mapping[str, str]) -> list[str]:
    return sorted(name for name, value in environ.items() if value and _KEYS.fullmatch(name))


def keys_only_in_shell(home: Home, environ: Mapping[str, str]) -> list[str]:
    saved = read_env_file(home.env)
    return [name for name in key_names(environ) if name not in saved]
