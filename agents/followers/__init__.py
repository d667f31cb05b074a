"""The built-in followers, one to a file."""
