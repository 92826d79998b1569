"""Alerts and faults, on their way to webhooks and brokers."""
