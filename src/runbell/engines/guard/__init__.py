"""One judge of tool calls for every agent, called from each agent's own pre-tool hook.

Outside Linux `hook.py` loads the judge for every tool call, so that uses the standard library only.
"""

from runbell.engines.guard.describe import describe_rules

__all__ = ["describe_rules"]
