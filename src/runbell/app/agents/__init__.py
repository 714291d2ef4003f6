"""Which engines, models, sessions and workers there are."""
