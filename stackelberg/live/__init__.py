"""A leader against a follower outside the simulator, and the files that let it go on later."""
