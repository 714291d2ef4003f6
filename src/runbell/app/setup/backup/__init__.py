"""`backup` and `restore`: a home as one file."""
