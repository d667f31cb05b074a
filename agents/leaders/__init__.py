"""The built-in leaders, one to a file."""
