"""The tasks that there are: their sources, the index, cursors, pins and checks."""
