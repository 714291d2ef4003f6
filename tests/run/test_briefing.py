"""What an agent would be told, seen through `run --dry-run`, which starts no agent."""

import hashlib
import json

import pytest

from runbell.library.templates import find_templates
from tests.support import write

pytestmark = pytest.mark.slow


@pytest.fixture
def person(offline_user):
    (offline_user.bin / "codex").symlink_to(offline_user.bin / "cat")
    offline_user.home.joinpath("prompts").mkdir()
    return offline_user


def plan(person, body="The body.", **keys):
    person.save("a", body, **{"engine": "codex", "cwd": person.project} | keys)
    return person.json("run", "a", "--dry-run")


def refusal(person, **keys):
    person.save("a", "The body.", **{"engine": "codex", "cwd": person.project} | keys)
    done = person("run", "a", "--dry-run", expect=None)
    assert done.returncode
    return done.stderr


@pytest.mark.parametrize(
    "folder", ["my project/.github/prompts", ".runbell/prompts", ".config/Code/User/prompts", "configured"]
)
def test_a_prompt_file_is_found_and_read_however_it_was_saved(person, folder):
    write(person.user_home / folder / "r.md", "\ufeff---\r\nagent: ask\r\n---\r\nLook at\r\n{{task}}.\r\n")
    person("config", "set", "prompt_dirs", "[~/configured]")
    assert plan(person, prompt_file="r.md")["prompt"] == "Look at\na."


def test_a_prompt_file_fills_only_an_empty_agent(person):
    for name in ("birder", "angler"):
        write(person.project / f"{name}.agent.md", f"You are the {name}.")
    write(person.project / "r.md", "---\nagent: birder\n---\nLook.")
    assert "the birder" in plan(person, prompt_file="r.md")["prompt"]
    assert "the angler" in plan(person, prompt_file="r.md", agent="angler")["prompt"]


def test_a_run_keeps_where_its_prompt_came_from(user):
    file = write(user.project / "job.sh", "echo from the file")
    keys = {"cwd": user.project, "prompt_file": "job.sh"}
    user.save("a", "echo from the body", **keys)
    run = user.json("run", "a", "--wait")
    digest = hashlib.sha256(file.read_bytes()).hexdigest()
    assert run["output"] == "from the file\n"
    assert run["prompt_source"] == {
        "source": "project",
        "path": str(file),
        "sha256": digest,
        "fallback": None,
    }

    file.unlink()
    run = user.json("run", "a", "--wait", expect=1)
    assert (run["status"], run["reason"]) == ("blocked", "prompt")

    user.save("a", "echo from the body", prompt_fallback="snapshot", **keys)
    run = user.json("run", "a", "--wait")
    assert (run["output"], run["prompt_source"]["source"]) == ("from the body\n", "snapshot")
    assert "job.sh was not found" in run["prompt_source"]["fallback"]


def test_the_parts_of_a_prompt_stand_in_order(person):
    write(person.project / "docs" / "style.md", "\ufeffUse {{task}} as it is.\r\n")
    write(person.project / ".claude/skills/birds/SKILL.md", "---\nname: birds\n---\nName the heron.")
    keys = {"attachments": r"['docs\style.md']", "skills": "birds", "context": "It is {{task}}."}
    prompt = plan(person, auto_mode="true", **keys)["prompt"]
    parts = ["unattended", "The body.", "It is a.", "Name the heron.", "\nUse {{task}} as it is.\n"]
    assert sorted(parts, key=prompt.index) == parts


@pytest.mark.parametrize(
    "name",
    [
        ".env",
        ".env.local",
        "a.pem",
        "A.KEY",
        "a.pfx",
        "a.p12",
        "id_rsa.pub",
        "id_ed25519",
        "secrets/a",
        ".ssh/a",
    ],
)
def test_a_file_of_secrets_is_never_attached_even_through_a_link(person, name):
    (person.project / "harmless.txt").symlink_to(write(person.project / name, "x"))
    assert "holds secrets" in refusal(person, attachments=json.dumps([name]))
    assert "holds secrets" in refusal(person, attachments="[harmless.txt]")


@pytest.mark.parametrize(
    ("attachments", "cause"),
    [
        (["../outside.txt"], "`..`"),
        (["~/outside.txt"], "is absolute"),
        (["a\0b"], "NUL"),
        (["link"], "leads out"),
        (["absent.txt"], "was not found"),
        (["wide.txt"], "not UTF-8"),
        (["big.txt"], "10 MB"),
        (list("abcdefghijk"), "limit of 10"),
    ],
)
def test_an_attachment_that_cannot_be_sent_is_named(person, attachments, cause):
    (person.project / "link").symlink_to(write(person.user_home / "outside.txt", "x"))
    write(person.project / "wide.txt", "text".encode("utf-16"))
    write(person.project / "big.txt", b"x" * (10 * 1024**2 + 1))
    assert cause in refusal(person, attachments=json.dumps(attachments))


@pytest.mark.parametrize(
    ("server", "cause"),
    [
        ({"command": "cat --token={env:TOKEN}"}, "on a command line"),
        ({"command": "cat", "env": {"A": "{env:ABSENT}"}}, "runbell env set ABSENT"),
        ({"url": "http://127.0.0.1", "headers": {"A": "{file:absent}"}}, "cannot be read"),
        ({"command": "cat", "url": "http://127.0.0.1"}, "either"),
    ],
)
def test_a_faulty_server_is_named_with_its_fix(person, server, cause):
    said = refusal(person, mcp=json.dumps({"tracker": server}))
    assert (cause in said, "`tracker`" in said) == (True, True)


@pytest.mark.parametrize(
    ("keys", "able"),
    [
        ({"engine": "gemini", "deliver": "queue"}, "opencode or codex"),
        ({"engine": "codex", "opencode_permission": "{edit: deny}"}, "opencode"),
        ({"engine": "codex", "deliver": "queue", "permissions": "read_only"}, "deliver: run"),
        ({"engine": "shell", "permissions": "read_only"}, "an agent engine"),
    ],
)
def test_what_an_engine_cannot_enforce_fails_the_check_and_blocks_the_run(user, keys, able):
    user.save("a", **keys)
    assert able in user("check", expect=1).stdout
    run = user.json("run", "a", "--wait", expect=1)
    assert (run["status"], able in run["error"]) == ("blocked", True)


def test_every_template_makes_a_task_that_passes_the_check(person):
    person.git("init")
    write(person.project / ".github/prompts/mine.prompt.md", "---\ndescription: My own\n---\nLook.")
    listed = {each["name"]: each for each in person.json("templates")}
    assert listed.pop("mine")["description"] == "My own"
    assert sorted(listed) == sorted(find_templates(person.user_home, []))
    assert {"repo-health", "notes-digest"} <= listed.keys()

    for name in listed:
        task = person.json("create", name, "--template", name)
        assert (task["state"], task["prompt"]) == ("active", listed[name]["prompt"])
    mine = person.json("create", "mine", "--template", "mine", "--every", "1d")
    assert (mine["prompt_file"], mine["prompt"]) == ("mine.prompt.md", "Look.")
    assert [each["warnings"] for each in person.json("check")] == [[]] * (len(listed) + 1)
    assert "repo-health" in person("create", "x", "--template", "repo-helth", expect=2).stderr
