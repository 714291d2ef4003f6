"""OAuth to a task's remote MCP servers. The tokens stay with Runbell: no agent is given one."""
