"""What the attacker may do to each column, and at what cost."""
