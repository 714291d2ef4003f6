import traceback

import pytest

import runbell
from runbell.base.config import parse_config
from tests.support import write


@pytest.mark.slow
def test_the_report_has_the_facts_and_none_of_the_users_words(user):
    write(user.home / "env", "OPENAI_API_KEY=PRIVATE-key\nPRIVATE_NAME=1\n")
    write(
        user.home / "config.toml",
        'max_concurrent = 3\n[engines.opencode]\nurl = "http://a:PRIVATE@localhost"\n',
    )
    write(user.bin / "claude", "#!/bin/sh\necho '2.1.7 (PRIVATE)'").chmod(0o755)
    (folder := user.project / "PRIVATE").mkdir()
    script = "echo PRIVATE answer; echo PRIVATE error >&2; exit 3"
    user.save("PRIVATE-task", script, schedule="daily at 9:00", cwd=folder, env="{A: PRIVATE}")
    user.save("broken", schedule="PRIVATE")
    assert "PRIVATE" in user.json("run", "PRIVATE-task", "--wait", expect=None)["error"]
    with pytest.raises(Exception, match="PRIVATE") as fault:
        parse_config("PRIVATE = 1", user.home)
    with (user.home / "daemon.log").open("a") as log:
        traceback.print_exception(fault.value, file=log)
    assert "PRIVATE" in user("doctor", expect=1).stdout

    report = user("doctor", "--report").stdout
    assert "private" not in report.lower()
    assert str(user.user_home) not in report
    facts = (f"Runbell {runbell.__version__}", "engine claude 2.1.7", "OPENAI_API_KEY", "max_concurrent = 3")
    for fact in (*facts, "daily at 9:00", ": invalid", "failed: error, manual, shell", "at base/config.py:"):
        assert fact in report

    user("stop")
    (user.home / "runbell.db").write_bytes(b"PRIVATE" * 1000)
    assert "error: database" in (report := user("doctor", "--report").stdout)
    assert "PRIVATE" not in report
