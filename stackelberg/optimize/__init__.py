"""Optimisers that know no game."""
