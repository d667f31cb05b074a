"""Reporting on a sweep: its tables and plots, which are made from its saved results alone."""
