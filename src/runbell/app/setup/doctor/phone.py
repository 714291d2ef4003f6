"""The linked phone."""

from collections.abc import Iterator

from runbell.app.context import App
from runbell.app.setup.doctor.finding import Finding
from runbell.notify.phones.link import read_link
from runbell.store import offers


def check(app: App) -> Iterator[Finding]:
    if not (link := read_link(app.home)):
        return
    if offers.any_open(app.db) and (fault := offers.listening_fault(app.db)):
        yield Finding.from_error("phone", f"Its answers are not heard: {fault}")
    else:
        yield Finding("ok", "phone", f"Linked through {link.service}.")
