"""The global search of a continuous game, for a leader who knows the follower."""
