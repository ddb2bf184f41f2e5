"""Text to model: scenario YAML, expressions and BIF."""
