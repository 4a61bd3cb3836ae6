"""Attacking a fitted model, and measuring it under attack."""
