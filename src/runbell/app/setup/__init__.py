"""Getting Runbell going, checking it, and taking it away."""
