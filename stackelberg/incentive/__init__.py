"""Games in which the leader pays or tolls a follower who acts in an MDP."""
