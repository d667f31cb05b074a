"""Followers that learn in matrix and security games."""
