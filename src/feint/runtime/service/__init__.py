"""The HTTP service. Only `decisions` and `events` do without the "serve" extra."""
