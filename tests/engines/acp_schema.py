"""Holds messages to the Agent Client Protocol's official SDK."""

import json

from acp import schema

PARAMS = {
    "initialize": schema.InitializeRequest,
    "session/new": schema.NewSessionRequest,
    "session/load": schema.LoadSessionRequest,
    "session/resume": schema.ResumeSessionRequest,
    "session/set_mode": schema.SetSessionModeRequest,
    "session/set_config_option": schema.SetSessionConfigOptionSelectRequest,
    "session/prompt": schema.PromptRequest,
    "session/update": schema.SessionNotification,
    "session/request_permission": schema.RequestPermissionRequest,
}
RESULTS = {
    "initialize": schema.InitializeResponse,
    "session/new": schema.NewSessionResponse,
    "session/load": schema.LoadSessionResponse,
    "session/resume": schema.ResumeSessionResponse,
    "session/set_config_option": schema.SetSessionConfigOptionResponse,
    "session/prompt": schema.PromptResponse,
}
# The SDK has dropped it, and Gemini CLI and Copilot CLI still offer nothing else.
RETIRED = "session/set_model"


def check(model, given):
    """The SDK drops what it does not know and mends what it can, so it must give the same back."""
    assert model.model_validate(given).model_dump(mode="json", by_alias=True, exclude_unset=True) == given


def checked(transcript):
    """Runbell's messages, from text that has one a line."""
    messages = [json.loads(line) for line in transcript.splitlines() if line.startswith("{")]
    for message in messages:
        assert (message["jsonrpc"], "id" in message) == ("2.0", True)
        if "error" in message:
            check(schema.Error, message["error"])
        elif "result" in message:
            check(schema.RequestPermissionResponse, message["result"])
        elif message["method"] != RETIRED:
            check(PARAMS[message["method"]], message["params"])
    return messages


def check_script(script):
    """So that Runbell is not tested against an agent that only agrees with Runbell."""
    for method, steps in script.items():
        for step in steps:
            if "update" in step:
                check(PARAMS["session/update"], {"sessionId": "one", "update": step["update"]})
            elif step.get("ask") in PARAMS:
                check(PARAMS[step["ask"]], {"sessionId": "one"} | step["params"])
            elif "result" in step and method in RESULTS:
                check(RESULTS[method], step["result"])
