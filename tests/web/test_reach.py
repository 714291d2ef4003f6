"""The pages from another browser, through a proxy, and with what agents and workers bring to them."""

import socket
import subprocess

import pytest
from playwright.sync_api import expect

from runbell.engines.scripted import Say, Use
from tests.agents.real import on
from tests.cluster.conftest import site  # noqa: F401
from tests.support import wait_for, write
from tests.web import browser, firefox

pytestmark = pytest.mark.slow
CADDYFILE = """\
{{
    admin off
    auto_https disable_redirects
    skip_install_trust
}}
https://localhost:{port} {{
    bind 127.0.0.1
    tls internal
    reverse_proxy {daemon}
}}
"""


def script_held_by(gate):
    return f"echo began; until [ -e {gate} ]; do sleep 0.1; done"


def test_firefox_creates_runs_and_follows_a_task(user):
    gate = user.user_home / "go"
    with firefox.opened(user) as window:
        window("Navigate", url=user.json("ui")["url"])
        window.click("//a[.='New task']")
        window.find("//*[@id='preview']//li[5]")
        window.type("//*[@id='prompt']", script_held_by(gate))
        window.click("//*[@id='engine']/option[.='shell']")
        window.type("//*[@id='name']", "job")
        window.click("//button[.='Create']")
        window.find("//form[@data-name='job'][not(@hidden)]")  # its scripts have loaded
        window.click("//button[.='Run now']")
        window.find("//ol[@class='timeline']//pre[.='began']")
        gate.touch()
        window.find("//h1/span[.='Completed']")


def test_behind_an_https_proxy_the_link_the_cookie_and_live_pages_work(chromium, user):
    user.install("caddy")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    user("config", "set", "web.public_url", f"https://localhost:{port}")
    caddyfile = write(
        user.project / "Caddyfile", CADDYFILE.format(port=port, daemon=user.json("start")["url"])
    )
    with (log := user.project / "caddy.log").open("w") as output:
        proxy = subprocess.Popen(
            [user.bin / "caddy", "run", "--config", caddyfile], env=user.env, stderr=output
        )
    wait_for(lambda: "certificate obtained" in log.read_text(), "the proxy's certificate")

    page = browser.signed_in(chromium, user, ignore_https_errors=True)
    user.save("job", script_held_by(gate := user.user_home / "go"))
    page.get_by_role("link", name="Tasks").click()
    page.get_by_role("button", name="Run now").click()
    expect(page.locator(".timeline")).to_contain_text("began")
    page.get_by_role("link", name="Tasks").click()
    expect(page.locator("tbody")).to_contain_text("Running")
    gate.touch()
    expect(page.locator("tbody")).to_contain_text("Completed")

    assert (page.url, page.faults) == (f"https://localhost:{port}/tasks", [])
    assert [cookie["secure"] for cookie in page.context.cookies()] == [True]
    page.context.close()
    proxy.kill()
    proxy.wait()


@pytest.mark.agents
@on("claude")
def test_what_a_real_agent_asks_for_runs_only_once_approved_on_its_page(agent, page):
    user = agent.user
    user("connect", "claude")
    asked = {"name": "asked", "prompt": "touch made", "schedule": "once", "engine": "shell"}
    agent.model.play([Use("runbell", "schedule_create", asked), Say("Asked.")])
    command = [user.bin / "claude", "-p", "Schedule it.", "--allowedTools", "mcp__runbell__schedule_create"]
    subprocess.run(command, env=user.env, cwd=user.project, stdin=subprocess.DEVNULL, check=True, timeout=200)

    page.get_by_role("link", name="Review").click()
    expect(page.locator("main")).to_contain_text("touch made")
    assert not (user.project / "made").exists()
    page.get_by_role("button", name="Approve").click()

    expect(page.locator("#heading")).to_contain_text("Last run: Completed")
    assert (user.project / "made").exists()


def test_a_workers_run_is_followed_and_cancelled(chromium, site):  # noqa: F811
    site.add_worker("far")
    site.wait_online()
    page = browser.signed_in(chromium, site.owner)
    site.owner.save("job", "echo from-afar; sleep 600", worker="pool")
    page.goto("/tasks/job")
    page.get_by_role("button", name="Run now").click()

    expect(page.locator(".timeline")).to_contain_text("from-afar")
    expect(page.locator("#facts")).to_contain_text("Workerfar")
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("h1 .pill")).to_have_text("Cancelled")
    page.get_by_role("link", name="Home").click()
    expect(page.locator("#workers")).to_contain_text("far")
    assert page.faults == []
    page.context.close()
