"""The service gets what the shell had, or what it will lack is named."""

import shutil

import pytest

from runbell.app.service.environment import key_names, recorded_variables, shortfalls
from runbell.base.home import Home
from tests.support import write

KEYS = """AWS_ACCESS_KEY_ID AWS_SESSION_TOKEN AWS_DEFAULT_REGION ANTHROPIC_VERTEX_PROJECT_ID CLOUD_ML_REGION
CLAUDE_CODE_USE_VERTEX GH_HOST GH_ENTERPRISE_TOKEN GITHUB_ENTERPRISE_TOKEN ANTHROPIC_AUTH_TOKEN https_proxy"""
RECORDED = "REQUESTS_CA_BUNDLE CURL_CA_BUNDLE AWS_CA_BUNDLE GIT_SSL_CAINFO VOLTA_HOME PYENV_ROOT NVM_DIR"
OF_A_TERMINAL = "TERM COLORTERM SHLVL _ PWD DISPLAY XDG_SESSION_ID LS_COLORS SSH_TTY TMUX_PANE"


def test_each_variable_is_recorded_offered_or_named(user):
    write(user.home / "env", "SAVED=1")
    shell = dict.fromkeys(f"{KEYS} {RECORDED} {OF_A_TERMINAL} DATABASE_URL SAVED".split(), "/made-up")
    shell["PATH"] = "/usr/bin"
    assert set(recorded_variables(shell)) == {"PATH", *RECORDED.split()}
    assert set(key_names(shell)) == set(KEYS.split())
    others, expiring = shortfalls(Home(user.home), shell)
    assert others.startswith("The service will lack DATABASE_URL. ")
    assert "AWS_SESSION_TOKEN expires" in expiring


@pytest.mark.parametrize(
    ("socket", "is_recorded", "is_named"),
    [
        ("/run/user/1000/keyring/ssh", True, False),
        ("/home/a/.1password/agent.sock", True, False),
        ("/tmp/ssh-XXXXabcd/agent.4242", False, True),
        ("/home/a/.ssh/agent/s.abc.sshd.def", False, True),
        ("/private/tmp/com.apple.launchd.abc/Listeners", False, False),
    ],
)
def test_an_ssh_agent_is_recorded_only_if_it_outlasts_the_login(user, socket, is_recorded, is_named):
    shell = {"PATH": "/usr/bin", "SSH_AUTH_SOCK": socket}
    assert ("SSH_AUTH_SOCK" in recorded_variables(shell)) == is_recorded
    assert any("SSH agent" in each for each in shortfalls(Home(user.home), shell)) == is_named


def test_the_path_outlives_fnms_folder_for_one_shell(user):
    node = write(user.user_home / "fnm/node-versions/v22.1.0/installation/bin/node")
    node.chmod(0o755)
    (of_shell := user.user_home / "fnm_multishells" / "4242_1700000000000").parent.mkdir()
    of_shell.symlink_to(node.parent.parent)
    path = recorded_variables({"PATH": f"{of_shell}/bin:/bin"})["PATH"]
    of_shell.unlink()
    assert shutil.which("node", path=path) == str(node)
    assert path.endswith(":/bin")  # a link on many systems, but one that lasts


def test_a_folder_that_is_on_the_path_only_for_now_is_named(user):
    (said,) = shortfalls(Home(user.home), {"PATH": "/tmp/.mount_app/bin:/usr/bin"})
    assert "/tmp/.mount_app/bin" in said
