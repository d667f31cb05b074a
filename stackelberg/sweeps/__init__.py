"""Many pairings over settings and seeds, in process or on Ray, saved as they finish."""
