"""A leader that learns its commitment from the actions of the follower."""
