"""`allow_hosts: [packages]`: the indexes that pip, uv, npm, cargo and go are set to use on this machine.

A project's own settings are not read: a run can change those, and would so choose the next run's hosts.
"""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from runbell.base.errors import BadInput
from runbell.base.vocabulary import Reason
from runbell.engines.protocol import Blocked
from runbell.engines.shared.hosts import hosts_of, settings_text
from runbell.run.confinement.packages import cargo, go, npm, pip, uv
from runbell.run.confinement.packages.survey import Survey
from runbell.task.hosts import parse_host

_TOOLS = (pip, uv, npm, cargo, go)
_CERTIFICATE_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
# Where the public indexes keep their files.
_DOWNLOADS = {
    "pypi.org:443": "files.pythonhosted.org:443",
    "index.crates.io:443": "static.crates.io:443",
    "proxy.golang.org:443": "storage.googleapis.com:443",
}


class PackageSettings(NamedTuple):
    env: dict[str, str]
    files: dict[Path, str]  # what each path must hold inside; may hold logins


def package_hosts(env: Mapping[str, str]) -> list[str]:
    survey = Survey(env)
    for tool in _TOOLS:
        try:
            tool.read(survey)
        except BadInput as error:
            raise Blocked(Reason.PERMISSIONS, f"`allow_hosts: [packages]` needs to read {error}") from None
        if any(re.match("[\"'\u2018\u201c]", url) for url in survey.indexes):
            name = tool.__name__.rpartition(".")[2]
            fault = f"An index in {name}'s settings has quotes, which {name} takes as part of its address."
            raise Blocked(Reason.PERMISSIONS, f"{fault} Remove them, as `allow_hosts: [packages]` needs it.")
    hosts = hosts_of(*survey.indexes)
    return [*hosts, *(_DOWNLOADS[host] for host in hosts if host in _DOWNLOADS)]


def package_settings(env: Mapping[str, str], allowed: Iterable[str]) -> PackageSettings:
    """The tools' settings, cut down to their indexes, with logins only for the hosts that are `allowed`."""
    survey = Survey(env, [host for host in map(parse_host, allowed) if host])
    # A run that needs them has been blocked by `package_hosts`.
    for read in (*(tool.read for tool in _TOOLS), _read_netrc):
        with suppress(BadInput):
            read(survey)
    for name in _CERTIFICATE_VARIABLES:
        survey.keep_variables(name)
        survey.keep_certificates(env.get(name))
    return PackageSettings(survey.variables, survey.files)


def _read_netrc(survey: Survey) -> None:
    path = survey.path("NETRC", ".netrc")
    if not settings_text(path):
        return
    import netrc

    try:
        machines = netrc.netrc(path).hosts
    except netrc.NetrcParseError as error:
        raise BadInput(f"{path}: {error.msg}") from None
    private = {host.rpartition(":")[0] for host in hosts_of(*filter(survey.may_log_in, survey.indexes))}
    lines = [
        f"machine {name} login {_quoted(login)} password {_quoted(password or '')}\n"
        for name, (login, _, password) in machines.items()
        if name in private
    ]
    survey.keep_file(path, "".join(lines))
    survey.keep_variables("NETRC")


def _quoted(word: str) -> str:
    """Only where it must be, since go reads no quotes."""
    return '"' + re.sub(r'(["\\])', r"\\\1", word) + '"' if re.search(r'[\s"\\]|^$', word) else word
