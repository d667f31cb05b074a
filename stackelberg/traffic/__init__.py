"""Road networks, and the equilibria of the drivers on them."""
