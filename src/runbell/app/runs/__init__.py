"""A run's records, result, changes, spending and notices."""
