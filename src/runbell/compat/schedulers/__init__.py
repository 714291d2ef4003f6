"""One module, or a few that share a prefix, for each other scheduler."""
