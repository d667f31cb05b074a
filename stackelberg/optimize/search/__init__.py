"""The global search for a design."""
