"""A search for followers who learn by trial and error, under whom the payoff is a staircase."""
