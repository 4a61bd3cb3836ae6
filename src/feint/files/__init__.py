"""Reading tables and model files."""
