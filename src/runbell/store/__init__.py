"""SQLite: the task index, state and history, with one guarded function per change."""
