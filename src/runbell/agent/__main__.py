"""With no arguments, does the job on standard input. Given providers, lists their models."""

import json
import sys

import msgspec

from runbell.agent.conversation import converse
from runbell.agent.model import known_models
from runbell.base.clock import run_while_awake
from runbell.engines.builtin.job import Job


def _print(record: msgspec.Struct) -> None:
    # `json` escapes half a character, as a file's name may hold, which msgspec refuses to encode.
    print(json.dumps(msgspec.to_builtins(record)), flush=True)


if __name__ == "__main__":
    if providers := sys.argv[1:]:
        print(json.dumps(known_models(providers)))
    else:
        run_while_awake(converse(msgspec.json.decode(sys.stdin.buffer.read(), type=Job), _print))
