"""Followers that learn in a simulator, from their own steps."""
