"""An agent may print any amount before it answers."""

import json

import pytest

from runbell.engines.protocol import Site
from runbell.engines.shared.asking import NoAnswer, output_of, started
from tests.agents.real import on, program
from tests.support import outcome, write

NOISE = "head -c 300000 /dev/zero | tr '\\0' x >&2; echo >&2"


def noisy(path, then):
    path.unlink(missing_ok=True)
    write(path, f"#!/bin/sh\n{NOISE}\n{then}\n").chmod(0o755)
    return path


def test_a_program_that_floods_standard_error_is_still_heard(user):
    script = noisy(user.bin / "agent", f"echo '{json.dumps({'id': 1})}'; echo last words >&2; exit $1")
    site = Site(program=script, cwd=user.project, env=user.env)

    with started(site, "0", seconds=30) as peer:
        assert peer.receive(bool) == {"id": 1}
        with pytest.raises(NoAnswer, match=r"last words$"):
            peer.receive(bool)
    assert output_of(site, "0", with_stderr=True).count("x") == 300000
    with pytest.raises(NoAnswer, match=r"last words$"):
        output_of(site, "1")


@pytest.mark.agents
@on("codex")
def test_a_run_goes_on_after_such_a_handshake_and_its_log_has_it_all(agent):
    noisy(agent.user.bin / "codex", f'exec "{program("codex")}" "$@"')

    assert outcome(agent.run(timeout="60s")) == ("completed", None)
    (log,) = agent.user.home.glob("runs/*/*/stderr.log")
    assert "x" * 300000 in log.read_text()
