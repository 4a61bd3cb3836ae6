"""A table's columns and rows, as the learners see them, and edits to them."""
