"""The leaders of matrix and security games, and the solvers that they share."""
