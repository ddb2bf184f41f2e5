"""The questions of the paper, asked of a scenario."""
