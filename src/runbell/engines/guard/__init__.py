"""One judge of tool calls for every agent, called from each agent's own pre-tool hook.

`hook`, `judge`, `commands` and `shell_words` load for every tool call, so they use the standard library only.
"""
