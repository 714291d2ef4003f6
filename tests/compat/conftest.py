import json

import pytest
from click.testing import CliRunner

from runbell.cli.main import runbell
from tests.compat.stores import OPENCODE, markdown


class Commands:
    """The command line, in this process and on the real clock."""

    def __init__(self, user):
        self.user = user

    def __call__(self, *arguments, expect=0):
        result = CliRunner().invoke(runbell, list(map(str, arguments)), catch_exceptions=False)
        assert "A fault in Runbell" not in result.stderr, result.stderr
        assert result.exit_code == expect, result.output
        return result

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def error(self, *arguments):
        return self(*arguments, expect=2).stderr

    def keys(self, name, *wanted):
        task = self.json("get", name)
        assert not task["error"], task["error"]
        return tuple(task[key] for key in wanted)

    def put(self, path, content):
        """Below the user's HOME. What is not text is saved as JSON."""
        (file := self.user.user_home / path).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
        return file


@pytest.fixture
def cli(clock, monkeypatch):
    monkeypatch.chdir(clock.user.project)
    return Commands(clock.user)


@pytest.fixture
def opencode(cli):
    def add(frontmatter):
        file = cli.put(f"{OPENCODE}/job.md", markdown(frontmatter))
        cli("source", "add", file.parent)
        return file

    return add
