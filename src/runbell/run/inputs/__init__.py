"""What an attempt's engine is given: its prompt, its files and its secrets."""
