"""`watch`: looking at a command's lines or at files, and starting a run for each that is new."""
