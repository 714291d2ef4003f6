"""Situations that several of these tests start from."""

import shutil
from pathlib import Path

import runbell

HELD = "echo $$ >> starts; until [ -e go ]; do sleep 0.02; done; echo the answer"


def install(user, *flags, **options):
    # Forced, since the checkout may itself be in a temporary folder.
    return user.json("service", "install", "--force", *flags, **options)


def units(user):
    return sorted((user.user_home / ".config/systemd/user").rglob("*.service"))


def start_held(user, **env):
    """Returns the pid of a script that runs until `release`."""
    user.save("held", HELD, cwd=user.project)
    user("run", "held", **env)
    return int(user.appeared("starts"))


def release(user):
    (user.project / "go").touch()
    return user.finished("held")


def copy_of_runbell(folder, version=runbell.__version__):
    """Returns the variables under which commands run that copy."""
    shutil.copytree(Path(runbell.__file__).parent, folder / "runbell")
    (folder / "runbell" / "__init__.py").write_text(f'__version__ = "{version}"\n')
    return {"PYTHONPATH": str(folder)}
