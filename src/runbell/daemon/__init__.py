"""The long-lived process that sleeps until something is due."""
