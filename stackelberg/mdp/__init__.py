"""Markov decision processes: the model, its solvers and its sampler."""
