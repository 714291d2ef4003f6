"""The files that are offered as attachments."""

import subprocess

from runbell.app.agents.library import attachable_files
from tests.support import write


def test_every_file_of_the_folder_is_offered_but_secrets_and_what_is_ignored(clock):
    project = clock.user.project
    for name in ("AGENTS.md", "docs/new.md", "gone.md", ".env", "node_modules/a.js"):
        write(project / name)
    assert attachable_files(project) == {"recommended": ["AGENTS.md"], "others": ["gone.md", "docs/new.md"]}

    write(project / ".gitignore", "node_modules")
    for command in (["init", "-q"], ["add", "gone.md"]):
        subprocess.run(["git", *command], cwd=project, check=True)
    (project / "gone.md").unlink()
    assert attachable_files(project)["others"] == [".gitignore", "docs/new.md"]
