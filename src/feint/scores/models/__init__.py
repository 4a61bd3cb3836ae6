"""A user's model: its steps and its weights where they can be read, and else its answers."""
