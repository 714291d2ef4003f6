"""The HTTP API, the dashboard and webhooks."""
