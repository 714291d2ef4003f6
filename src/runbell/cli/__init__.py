"""The `runbell` command. Modules here import the rest lazily, to keep `list` quick."""
