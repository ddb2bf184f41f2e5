"""Frozen values: what a scenario says, the distributions that it means, and what is found about them."""
