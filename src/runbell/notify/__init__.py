"""Delivery to people."""
