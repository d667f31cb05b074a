"""Maximising one function under constraints, on top of SciPy's SLSQP and NNLS."""
