"""The leaders that search for revealing payments, and the numerics that they share."""
