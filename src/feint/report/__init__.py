"""Plots, and the audit as a page."""
