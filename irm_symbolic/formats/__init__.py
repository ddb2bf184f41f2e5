"""Text to model: scenario YAML, expressions, BIF and Gaussian JSON."""
