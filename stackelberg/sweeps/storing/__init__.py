"""Storing a sweep: the files of its folder, adding runs to it, and reading them back."""
