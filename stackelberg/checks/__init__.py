"""Checking that a strategy keeps the contract that the framework relies on."""
