import json

import pytest


class Repository:
    """The user's project as a git repository, and one task `job` whose script works in a worktree of it."""

    def __init__(self, user):
        self.user, self.path, self.git = user, user.project, user.git
        user.install("mkdir", "rm", "mv")
        self.git("init", "-q", "-b", "main")
        self.first = user.commit("first", {"a.txt": "one\n", "sub/b.txt": "two\n", ".gitignore": "*.log\n"})

    def save(self, script, name="job", worktree=True, **keys):
        self.user.save(
            name, f"set -e\n{script}", **{"cwd": self.path, "worktree": json.dumps(worktree)} | keys
        )

    def run(self, script, name="job", **keys):
        self.save(script, name, **keys)
        return self.user.json("run", name, "--wait", expect=None)

    def add_remote(self):
        """Returns somebody else's clone of it."""
        self.remote, other = self.user.user_home / "remote.git", self.user.user_home / "other"
        self.git("clone", "-q", "--bare", self.path, self.remote)
        self.git("remote", "add", "origin", self.remote)
        self.git("clone", "-q", self.remote, other)
        return other

    def serve_over_ssh(self):
        """To gh the remote is on GitHub, while git reaches its folder through this stand-in for ssh."""
        ssh = self.user.bin / "ssh"
        ssh.write_text(f"""#!/bin/bash
if [ "$1" = -G ]; then echo hostname github.com; exit; fi
read -r service _ <<< "${{@: -1}}"
exec git "${{service#git-}}" "{self.remote}"
""")
        ssh.chmod(0o755)
        self.git("remote", "set-url", "origin", "git@github.com:acme/app.git")

    def changed_by(self, run):
        return self.git("diff", "--name-status", run["origin"]["base_commit"], run["commit"]).split()

    def branches(self):
        return self.git("branch", "--list", "--format=%(refname:short)", "schedule/*").split("\n")

    def worktrees(self):
        """Those that git knows, then those on disk, besides the user's checkout."""
        known = [
            line
            for line in self.git("worktree", "list", "--porcelain").split("\n")
            if line[:9] == "worktree "
        ]
        return [line[9:] for line in known[1:]], list(map(str, self.user.user_home.glob("**/.worktrees/*/*")))

    def snapshot(self):
        files = [file for file in self.path.rglob("*") if file.is_file() and ".git" not in file.parts]
        files += [self.path / ".git" / name for name in ("index", "HEAD", "config")]
        return (
            {file: file.read_bytes() for file in files},
            self.git("stash", "list"),
            self.git("rev-parse", "HEAD"),
        )


@pytest.fixture
def repo(user):
    return Repository(user)
