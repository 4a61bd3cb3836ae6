"""Deciding live events: pacing, the log, estimates from it, and the service."""
