"""Conditionals, invariance and risk on finite domains."""
