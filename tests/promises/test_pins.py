import subprocess
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("system", "machine"),
    [("linux", "x86_64"), ("darwin", "x86_64"), ("darwin", "arm64"), ("win32", "AMD64")],
)
def test_every_dependency_has_a_pin_that_it_allows(system, machine):
    def needed_there(lines):
        there = {"sys_platform": system, "platform_machine": machine}
        return [each for each in map(Requirement, lines) if not each.marker or each.marker.evaluate(there)]

    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())
    project = declared["project"]
    groups = [project["dependencies"], *project["optional-dependencies"].values()]
    wanted = needed_there(
        each for group in (*groups, *declared["dependency-groups"].values()) for each in group
    )
    lines = (ROOT / "requirements.lock").read_text().splitlines()
    pins = needed_there(line.removesuffix("\\") for line in lines if line[0].isalnum())

    def is_pinned(need):
        versions = [str(pin.specifier)[2:] for pin in pins if pin.name == canonicalize_name(need.name)]
        return versions and all(version in need.specifier for version in versions)

    assert [str(need) for need in wanted if not is_pinned(need)] == [], "Run scripts/pin"


def test_no_lock_file_holds_a_download_address():
    listing = subprocess.run(
        ["git", "ls-files", "*.lock", "*-lock.*", "*pylock*"], cwd=ROOT, capture_output=True
    )
    locks = {name: "://" in (ROOT / name).read_text() for name in listing.stdout.decode().splitlines()}
    assert locks == {"requirements.lock": False}
