"""Matrix, Bayesian and security games: their rules and their referee."""
