"""What gives a row a score, and the curve from a score to a probability."""
