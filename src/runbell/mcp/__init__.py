"""The MCP server, through which agents manage tasks."""
