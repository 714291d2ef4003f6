"""Any agent that speaks the Agent Client Protocol. Unlike the other agents, it has no guard in its way."""
