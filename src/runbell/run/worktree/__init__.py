"""A run's throwaway git worktree, from choosing its base to committing and removing it."""
