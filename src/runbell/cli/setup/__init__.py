"""Commands for the scheduler as a whole, and for setting it up."""
