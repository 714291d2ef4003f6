"""Where the built-in agent reaches the task's model."""

from runbell.engines.builtin import choose_for
from runbell.engines.protocol import Site
from runbell.engines.shared.hosts import hosts_of
from runbell.task.model import Task

_DEFAULT_ADDRESSES = {
    "google": "https://generativelanguage.googleapis.com",
    "openai": "https://api.openai.com",
    "openai-responses": "https://api.openai.com",
    "anthropic": "https://api.anthropic.com",
    "ollama": "http://localhost:11434",
}


def hosts(site: Site, task: Task) -> list[str]:
    choice = choose_for(task, site.env, site.url)
    return hosts_of(choice.address or _DEFAULT_ADDRESSES[choice.provider])
