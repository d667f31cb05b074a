"""Trust-region ascent on values that are dear and may be noisy, for a leading axis of seeds."""
