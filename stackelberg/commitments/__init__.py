"""Learning by perturbing a strategy, committing to it, and reading the payoff."""
