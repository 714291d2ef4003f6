"""The `confined` preset: what the operating system keeps a run from."""
