"""What only the built-in agent has, through each provider's real SDK."""

import json
from base64 import b64encode, urlsafe_b64encode
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from runbell.engines.builtin.providers import DEFAULT_MODEL_VARIABLE, choose
from runbell.engines.scripted import Call, Cut, Fail, Run, Say
from tests.agents.real import BUILTIN, on
from tests.support import outcome, write

pytestmark = pytest.mark.slow

each_provider = on(*BUILTIN)
quickest = on("builtin-ollama")
agents = pytest.mark.agents


@pytest.mark.parametrize(
    ("model", "env", "chosen"),
    [
        (None, {"GEMINI_API_KEY": "k", "OPENAI_API_KEY": "k"}, "google/gemini-flash-latest"),
        (None, {"GEMINI_API_KEY": " ", "ANTHROPIC_API_KEY": "k"}, "anthropic/claude-sonnet-5-5"),
        ("gemini-2.5-pro", {"GOOGLE_API_KEY": "k"}, "google/gemini-2.5-pro"),
        ("openai/meta/llama", {"OPENAI_BASE_URL": "http://127.0.0.1/v1"}, "openai/meta/llama"),
    ],
)
def test_a_key_or_a_name_chooses_the_model(model, env, chosen):
    assert choose(model, env).model == chosen


@pytest.mark.parametrize(
    ("model", "variable"), [(None, "GEMINI_API_KEY"), ("anthropic/claude-x", "ANTHROPIC_API_KEY")]
)
def test_a_missing_key_names_its_variable_and_the_env_file(user, model, variable):
    user.save("a", engine="builtin", model=model)
    assert variable in user("check").stdout
    assert f"task a: The built-in agent needs {variable}" in user("doctor", expect=1).stdout
    run = user.json("run", "a", "--wait", expect=1)
    assert (outcome(run), variable in run["error"], "~/.runbell/env" in run["error"]) == (
        ("blocked", "auth"),
        True,
        True,
    )


@agents
@on("builtin-google")
def test_quickstart_needs_only_a_key(agent):
    del agent.user.env[DEFAULT_MODEL_VARIABLE]
    agent.model.play([Call("list_files", {}), Say("It holds notes.")])
    shown = agent.user("quickstart").stdout
    assert ("It holds notes." in shown, "--engine builtin" in shown, agent.model.heard("notes.txt")) == (
        True,
    ) * 3
    assert "write_file" not in json.dumps(agent.model.turns)


@agents
@each_provider
def test_a_digest_is_filed_under_read_only_with_its_cost(agent):
    zone = ZoneInfo("Pacific/Kiritimati")
    dates = {f"{datetime.now(zone):%F}"}
    steps = Call("read_file", {"pth": "notes.txt"}), Call("recent_files", {}), Say("One note changed.")
    run = agent.run(*steps, permissions="read_only", timezone=zone.key, output="digest/{slug}.md")
    dates.add(f"{datetime.now(zone):%F}")

    assert outcome(run) == ("completed", None)
    assert (agent.project / "digest" / "job.md").read_text().endswith("---\n\nOne note changed.\n")
    assert all(map(agent.model.heard, (zone.key, "Wrong arguments", " notes.txt")))
    assert any(map(agent.model.heard, dates))
    assert (
        bool(run["usage"]["cost_usd"])
        == run["usage"]["cost_is_estimate"]
        == (not run["model"].startswith("ollama/"))
    )


@agents
@each_provider
def test_a_passing_fault_is_tried_again_and_a_lasting_one_fails(agent):
    run = agent.run(Fail(503), Cut("Half an ans"), Say("A whole answer."))
    assert (outcome(run), run["output"]) == (("completed", None), "A whole answer.")

    run = agent.run(Fail(500, "overloaded"), Cut("Half an ans"))
    assert (outcome(run), run["output"], len(agent.model.turns)) == (("failed", "error"), "", 3)

    run = agent.run(Fail(429, "slow down", {"Retry-After": "600"}))
    assert (outcome(run), "rate limit" in run["error"], len(agent.model.turns)) == (
        ("pending", "usage_limit"),
        True,
        1,
    )


@agents
@on("builtin-google", "builtin-openai", "builtin-anthropic")
def test_a_short_rate_limit_is_waited_out(agent):
    by_header, by_words = Fail(429, "slow down", {"Retry-After": "2"}), Fail(429, "Please retry in 0.5s.")
    run = agent.run(Run("touch made"), by_header, by_words, Say("Done."))
    assert (outcome(run), run["attempts"], run["account"][-8:]) == (("completed", None), 1, "_API_KEY")


@agents
@on("builtin-google", "builtin-openai", "builtin-anthropic")
def test_a_search_goes_to_the_providers_own(agent):
    is_google = agent.model.dialect.model.startswith("google/")
    search = Call("google_search" if is_google else "web_search", {"query": "herons"})
    run = agent.run(search, Say("They wade."), Say("Done."))

    (offered,) = agent.model.turns[1]["tools"]
    assert "googleSearch" in offered if is_google else offered["type"].startswith("web_search")
    assert (run["output"], run["usage"]["input_tokens"]) == ("Done.", 300)
    assert "They wade." in json.dumps(agent.model.turns[2])


@agents
@quickest
def test_the_budget_is_twenty_turns_and_half_as_many_again(agent):
    run = agent.run(Call("list_files", {}))
    assert (outcome(run), "cap 20, ran 30" in run["error"], len(agent.model.turns)) == (
        ("failed", "turns"),
        True,
        31,
    )
    assert all(map(agent.model.heard, ("remain: 3", "get 10 more")))


@agents
@quickest
def test_any_server_that_speaks_openai_needs_no_key(agent):
    agent.user.env = {name: agent.user.env[name] for name in ("HOME", "PATH", "LANG", "TZ")}
    agent.user("config", "set", "engines.builtin.url", f"{agent.model.url}/v1")
    run = agent.run(Say("Local."), model="openai/my-model")
    assert (run["output"], run["usage"]["cost_usd"], agent.model.turns[0]["model"]) == (
        "Local.",
        None,
        "my-model",
    )


@agents
@each_provider
def test_a_vaults_instructions_skills_and_pictures_reach_the_model(agent):
    write(agent.project / ".obsidian/plugins/gemini-scribe/data.json", '{"historyFolder": "meta/ai"}')
    write(agent.project / "meta/ai/AGENTS.md", "Sign as {Quill}.")
    write(agent.project / "meta/ai/Skills/haiku/SKILL.md", "---\ndescription: Short verse\n---\nFive, seven.")
    files = {"a.png": b"\x89PNG\r\n\x1a\n-a-picture", "a.pdf": b"%PDF-1.4\n\xff-a-paper"}
    for name, data in files.items():
        write(agent.project / name, data)

    run = agent.run(*(Call("read_file", {"path": name}) for name in files), Say("Seen."))

    sent = json.dumps(agent.model.turns[-1])
    assert (run["output"], "Sign as {Quill}." in sent, "haiku: Short verse" in sent) == ("Seen.", True, True)
    # Google's SDK writes base64 with the alphabet for URLs.
    picture, paper = (
        any(encode(data).decode() in sent for encode in (b64encode, urlsafe_b64encode))
        for data in files.values()
    )
    is_local = agent.model.dialect.model.startswith("ollama/")
    assert (picture, paper, "does not take" in sent) == (True, not is_local, is_local)
