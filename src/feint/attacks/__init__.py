"""Best responses, and what they are worth to each side."""
