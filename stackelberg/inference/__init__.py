"""Games in which the leader pays so that the follower shows its type."""
