"""Other schedulers' files and payloads in Runbell's terms. Nothing below this knows that they exist."""
