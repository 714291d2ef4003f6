"""One dialect of the scripted model for each agent."""
