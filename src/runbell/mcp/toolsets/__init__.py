"""The sets of tools: Runbell's own, and those of the schedulers that it replaces."""
