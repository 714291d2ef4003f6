"""Tasks, runs and status as every way in shows them. Fields may be added, never renamed."""
