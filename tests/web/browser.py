"""Debian's Chromium, signed in to a user's dashboard."""

import os
import shutil
from pathlib import Path

from tests.support import missing_program

AXE = Path(__file__).parents[1] / "agents/node_modules/axe-core/axe.min.js"
TIMEOUT_MS = 90_000


def launch(playwright):
    if not (program := shutil.which("chromium")):
        missing_program("chromium", "apt install chromium")
    # No name resolves, so that neither a page nor the browser itself can reach beyond loopback.
    rules = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
    return playwright.chromium.launch(executable_path=program, args=[rules, "--no-proxy-server"])


def signed_in(chromium, user, **options):
    """A page, whose `faults` gathers script errors and breaches of the content security policy."""
    link = user.json("ui")["url"]
    context = chromium.new_context(base_url=link.partition("/sign-in")[0], **options)
    context.set_default_timeout(TIMEOUT_MS)
    page = context.new_page()
    page.link, page.faults = link, []
    page.on("pageerror", lambda error: page.faults.append(str(error)))
    page.on("console", lambda line: "Content Security" in line.text and page.faults.append(line.text))
    page.on("response", lambda reply: reply.status >= 500 and page.faults.append(reply.url))
    page.goto(link)
    return page


def violations(page):
    if not AXE.exists():
        missing_program("axe-core", "install Node 20 or later, then run `scripts/test`")
    page.evaluate(AXE.read_text())
    found = page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
    return [(page.url, each["id"], each["nodes"][0]["html"]) for each in found]


def photograph(page, name):
    if folder := os.environ.get("RUNBELL_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"), full_page=True)
