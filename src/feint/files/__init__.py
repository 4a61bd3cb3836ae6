"""Reading tables, mail and model files."""
