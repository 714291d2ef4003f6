"""An ACP agent that does as the file in its argument says, right or wrong.

The file maps a method to a list of steps, which replace the usual reply. All that it is sent goes to
standard error, where a run's log keeps it.
"""

import json
import subprocess
import sys
import time

USUAL = {
    "initialize": [{"result": {"protocolVersion": 1, "agentCapabilities": {"loadSession": True}}}],
    "session/new": [{"result": {"sessionId": "one"}}],
    "session/prompt": [{"say": "Done."}, {"result": {"stopReason": "end_turn"}}],
}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0"} | message), flush=True)


def receive():
    line = sys.stdin.readline() or sys.exit()
    print(line, end="", file=sys.stderr, flush=True)
    return json.loads(line)


def take(step, asked):
    match step:
        case {"say": text}:
            chunk = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}
            take({"update": chunk}, asked)
        case {"update": update}:
            send(method="session/update", params={"sessionId": "one", "update": update})
        case {"ask": method, "params": params}:
            send(id="asked", method=method, params={"sessionId": "one"} | params)
            receive()
        case {"run": command}:
            subprocess.run(command, shell=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        case {"print": text}:
            print(text, end="", flush=True)
        case {"forever": again}:
            while True:
                take(again, asked)
        case {"sleep": seconds}:
            time.sleep(seconds)
        case {"exit": code}:
            sys.exit(code)
        case _:
            send(id=asked["id"], **step)


if __name__ == "__main__":
    with open(sys.argv[1]) as file:
        script = USUAL | json.load(file)
    while asked := receive():
        for step in script.get(asked["method"], [{"result": {}}]):
            take(step, asked)
