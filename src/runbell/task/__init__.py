"""The Task model, and reading and rewriting its file."""
