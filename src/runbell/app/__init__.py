"""Use cases shared by every way in."""
