"""Schedules and the decision what is due. Pure: the clock is an argument."""
