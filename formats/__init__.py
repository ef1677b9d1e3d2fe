"""Users' files as tables, one module a format."""
