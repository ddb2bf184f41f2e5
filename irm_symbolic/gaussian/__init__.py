"""Gaussian domains. Each is a table of moments, and invariance is a linear system in it."""
