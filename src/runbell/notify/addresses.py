"""Addresses as tasks write them. They are secrets, so only their service is ever named."""

import re
from collections.abc import Mapping

from runbell.base.errors import BadInput

DESKTOP = "desktop"
PHONE = "phone"  # the linked one, in the outbox. No task names it
_VARIABLE = re.compile(r"\{env:\s*([^{}\s]+)\s*\}")


def service_of(address: str) -> str:
    if address in (DESKTOP, PHONE) or _VARIABLE.fullmatch(address):
        return address
    if address.startswith("https://hooks.slack.com/"):
        return "slack"
    found = re.match(r"([a-zA-Z][\w+-]{0,20})://", address)
    return found[1].lower() if found else "an address"


def filled(address: str, env: Mapping[str, str]) -> str:
    for name in _VARIABLE.findall(address):
        if not env.get(name):
            raise BadInput(f"{name} is not set. Save it with `runbell env set {name}`.")
    return _VARIABLE.sub(lambda found: env[found[1]].strip(), address.strip())


def has_variables(address: str) -> bool:
    return bool(_VARIABLE.search(address))
