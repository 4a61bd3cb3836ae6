"""The experiments of the two papers, on public data."""
