import re
import shlex
import tomllib
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from runbell.base.config import parse_config
from runbell.base.vocabulary import Reason, State, Status, Trigger
from runbell.cli.main import SECTIONS
from runbell.task.file import parse_task
from runbell.task.frontmatter import parse_value
from runbell.task.validate import checked_defaults
from runbell.task.values import key_facts, typed_settings
from runbell.timing.schedule import parse_schedule
from runbell.web.api import ROUTES
from tests.docs import run_table
from tests.docs.key_table import PAGE, SCHEMA, current_schema, with_current_table
from tests.promises.surface import commands

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
TASKS = [text for page in PAGES for text in re.findall(r"(?s)```markdown\n(---\n.*?)```", page.read_text())]
KEYS = [text for page in PAGES for text in re.findall(r"(?s)```yaml\n(.*?)```", page.read_text())]
TABLE_OF_FORMS = (ROOT / "docs/reference/schedules.md").read_text().split("## Forms")[1].split("\n\n")[1]
FORMS = [form for row in TABLE_OF_FORMS.splitlines() for form in re.findall("`(.+?)`", row.split("|")[1])]


def test_the_table_of_keys_is_current():
    assert PAGE.read_text() == with_current_table(PAGE.read_text()), "Run `python -m tests.docs.key_table`"
    assert SCHEMA.read_text() == current_schema(), "Run `python -m tests.docs.key_table`"


@pytest.mark.parametrize("key", [key for key in key_facts() if key != "prompt"])
def test_the_example_offered_for_a_key_is_valid(key):
    assert key in typed_settings({key: parse_value(key_facts()[key]["example"])})


@pytest.mark.parametrize("text", TASKS, ids=range(len(TASKS)))
def test_an_example_task_is_valid(text):
    assert parse_task(text, Path("example.md"), {}).prompt


@pytest.mark.parametrize("keys", KEYS, ids=range(len(KEYS)))
def test_example_keys_are_valid(keys):
    assert parse_task(f"---\n{keys}---\nGo.", Path("example.md"), {"schedule": "manual"}).prompt


@pytest.mark.parametrize("form", FORMS)
def test_an_example_schedule_has_times_to_come(form):
    now, schedule = datetime(2029, 1, 1, tzinfo=UTC), parse_schedule(form)
    is_timeless = schedule.is_manual or schedule.starts_at_once
    assert is_timeless == (form in ("manual", "once"))
    assert is_timeless or schedule.next_after(now, zone=ZoneInfo("UTC"), anchor=now) > now


def test_every_command_is_documented():
    page = (ROOT / "docs/reference/commands.md").read_text()
    assert not [name for names in SECTIONS.values() for name in names if not re.search(f"`{name}[ `]", page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_its_settings_are_valid(page):
    for text in re.findall(r"(?s)```toml\n(.*?)```", page.read_text()):
        config = parse_config(text, page)
        assert set(tomllib.loads(text)) <= set(config.__struct_fields__)
        assert set(checked_defaults(config.defaults)) == set(config.defaults)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_its_commands_and_their_flags_exist(page):
    known = set(commands())
    text = page.read_text().replace("\\\n", " ")
    lines = re.findall(r"`runbell ([^`]+)`", text) + re.findall(r"(?m)^runbell ([^#\n]+)", text)
    for words in (shlex.split(line) for line in lines if "COMMAND" not in line):
        path = "command runbell" if words[0].startswith("-") else f"command runbell {words[0]}"
        path = longer if (longer := " ".join([path, *words[1:2]])) in known and "--" not in longer else path
        flags = [word.partition("=")[0] for word in words if re.match(r"--\w", word)]
        assert {path, *(f"{path} {flag}" for flag in flags)} - known == set(), words


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_its_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.+)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings], file


def test_every_field_of_a_task_and_every_word_of_the_vocabulary_is_documented(clock):
    clock.save("job")
    page = (ROOT / "docs/reference/commands.md").read_text()
    words = (*clock.task("job"), *Status, *Reason, *Trigger, *set(State) - {State.MISSING})
    assert [word for word in words if f"`{word}`" not in page] == []


def test_the_table_of_a_runs_fields_is_current():
    page = run_table.PAGE.read_text()
    assert run_table.with_current_table(page) == page, "Run `python -m tests.docs.run_table`"


def test_the_routes_that_it_names_exist():
    table = (ROOT / "docs/reference/api.md").read_text().split("| Routes |")[1].split("\n\n")[0]
    named = {word.lower() for word in re.findall(r"[\w-]+", " ".join(re.findall("`(.+?)`", table)))}
    real = {
        word for route in ROUTES for word in re.findall(r"[\w-]+", f"{route.method.lower()} {route.path}")
    }
    assert named - real == {"hello", "task"}  # events


def test_the_readme_leads_to_every_page():
    index = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT).as_posix()})" not in index] == []
