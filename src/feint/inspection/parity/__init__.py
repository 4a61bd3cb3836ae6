"""The parity basis of Li and Vorobeychik: its construction, its program and its rule."""
