"""The HTTP service. Only `desk` and `events` do without the "serve" extra."""
