"""Attacks on a model that can only be asked for its scores."""
