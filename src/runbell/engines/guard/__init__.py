"""One judge of tool calls for every agent, called from each agent's own pre-tool hook.

All but `policy` load for every tool call, so they use the standard library only.
"""

from runbell.engines.guard.describe import describe_rules

__all__ = ["describe_rules"]
