"""Estimating gradients and rewards from a follower's episodes."""
