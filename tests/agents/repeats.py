"""The agents for which a test is marked `release`. Every test runs on some agent in every `scripts/test`.

Starting an agent takes up to 12 s of processor time, and all of them in every test would take half an hour.
"""

OTHER_PROVIDERS = ("builtin-openai", "builtin-anthropic", "builtin-ollama")
SLOWEST = ("opencode", "gemini", "copilot")

# By the beginning of a test's name, after `test_`.
RELEASE_ONLY = {
    "a_named_session_continues": (*OTHER_PROVIDERS, *SLOWEST),
    "a_connected_agent": ("gemini", "copilot"),
    "a_usage_limit_holds": ("opencode", "copilot"),
    "model_effort_and_agent": ("gemini", "copilot"),
    "a_search_goes": ("builtin-openai", "builtin-anthropic"),
    "an_unreachable_model": (*OTHER_PROVIDERS, *SLOWEST),
    "attachments_and_skills": (*OTHER_PROVIDERS, *SLOWEST),
    "task_only_servers": (*OTHER_PROVIDERS, *SLOWEST),
    "an_empty_answer": (*OTHER_PROVIDERS, *SLOWEST),
    "the_daemon_starts_the_agent": OTHER_PROVIDERS,
    "a_bad_login": (*OTHER_PROVIDERS, "opencode"),
    "a_passing_fault": OTHER_PROVIDERS,
    "a_digest_is_filed": ("builtin-openai", "builtin-ollama"),
    "a_server_that_does_not_connect": SLOWEST,
    "a_silent_model": (*SLOWEST, "builtin-google"),
    "a_question_ends": (*SLOWEST, "builtin-google"),
    "a_run_whose_every_call": SLOWEST,
    "cancel_ends_a_command": SLOWEST,
    "max_turns_stops": SLOWEST,
    "full_lets_file_tools": ("opencode", "gemini"),
    "doctor_proves_the_permissions": (*SLOWEST, "claude"),
    "it_edits_in_a_sandboxed_worktree": (*SLOWEST, "builtin-ollama"),
    "the_catalog_lists": SLOWEST,
    "a_named_server_is_switched_on": SLOWEST,
    "open_after_a_worktree": SLOWEST,
    "open_puts_the_person": SLOWEST,
    "a_full_session_starts_afresh": ("opencode", "builtin-anthropic"),
    "a_run_stops_once_past": ("opencode",),
}


def is_repeat(test_name, agent):
    return any(
        test_name.startswith(f"test_{start}") and agent in agents for start, agents in RELEASE_ONLY.items()
    )
