"""One round of the daemon: claim due slots, dispatch pending runs, start them."""
