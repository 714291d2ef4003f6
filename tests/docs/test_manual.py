import re
from pathlib import Path

import pytest

from runbell.cli.main import SECTIONS
from runbell.task.file import parse_task
from runbell.task.frontmatter import parse_value
from runbell.task.values import key_facts, typed_settings
from tests.docs.key_table import PAGE, SCHEMA, current_schema, with_current_table

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TASKS = [text for page in PAGES for text in re.findall(r"(?s)```markdown\n(---\n.*?)```", page.read_text())]


def test_the_table_of_keys_is_current():
    assert PAGE.read_text() == with_current_table(PAGE.read_text()), "Run `python -m tests.docs.key_table`"
    assert SCHEMA.read_text() == current_schema(), "Run `python -m tests.docs.key_table`"


@pytest.mark.parametrize("key", [key for key in key_facts() if key != "prompt"])
def test_the_example_offered_for_a_key_is_valid(key):
    assert key in typed_settings({key: parse_value(key_facts()[key]["example"])})


@pytest.mark.parametrize("text", TASKS, ids=range(len(TASKS)))
def test_an_example_task_is_valid(text):
    assert parse_task(text, Path("example.md"), {}).prompt


def test_every_command_is_documented():
    page = (ROOT / "docs" / "commands.md").read_text()
    assert not [name for names in SECTIONS.values() for name in names if not re.search(f"`{name}[ `]", page)]
