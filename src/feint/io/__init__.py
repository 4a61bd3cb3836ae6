"""Reading tables and mail."""
