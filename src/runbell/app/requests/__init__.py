"""What people and programs ask for: run, cancel, approve, allow, apply, import."""
