"""Risks under square loss, where the target is Gaussian too."""
