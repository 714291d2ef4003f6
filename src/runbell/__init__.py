"""Runbell is a command and a daemon. The package offers no Python API."""

__version__ = "0.1.0"
