"""Columns, their kinds and their levels."""
