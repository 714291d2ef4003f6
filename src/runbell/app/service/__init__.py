"""Having the system's service manager start the daemon at login."""
