"""The hosts that a confined run may reach, and what its owner is told about the others."""

from typing import cast

from msgspec.structs import asdict

from runbell.engines.events import Denial
from runbell.engines.guard.judge import Policy, frontmatter_line
from runbell.engines.protocol import Engine, Site
from runbell.engines.shared.hosts import hosts_of
from runbell.run.confinement.packages import package_hosts
from runbell.run.confinement.packages import package_settings as package_settings
from runbell.run.inputs.secrets import Secrets
from runbell.task.hosts import PACKAGES, parse_host, why_never_allowed
from runbell.task.model import Task


def allowed_hosts(engine: Engine, site: Site, task: Task) -> list[str]:
    """The patterns for a `Network`. May raise `Blocked`."""
    stated = task.rules.allow_hosts
    servers = Secrets().fill_servers(task, site.env, site.cwd).values()
    found = [
        *engine.hosts(site, task),
        *hosts_of(*(server.url for server in servers if server)),
        *(entry for entry in stated if entry != PACKAGES),
        *(package_hosts(site.env) if PACKAGES in stated else ()),
    ]
    return list(dict.fromkeys(found))


def denial_for(task: Task, host_port: str) -> Denial:
    host = parse_host(host_port)
    if not host or why_never_allowed(host):
        return Denial("network", host_port)
    written = {key: value for key, value in asdict(task.rules).items() if value}
    rules = cast(Policy, {"preset": task.rules.preset, "written": written})
    return Denial("network", host_port, frontmatter_line(rules, {"allow_hosts": [host_port]}))
