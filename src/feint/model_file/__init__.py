"""Model files. Every stored key is spelt out here, so that no rename can change a file."""
