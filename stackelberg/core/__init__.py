"""What every kind of game shares: the rules' form, the agents, the environment and the loop."""
