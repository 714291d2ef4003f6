"""The built-in agent: a process of its own that takes a job and prints neutral events."""
