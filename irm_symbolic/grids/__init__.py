"""`sweep`: `check` at every point of a grid of parameters."""
