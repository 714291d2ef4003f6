"""Home, configuration, errors and processes: what every other layer stands on."""
