"""The built-in objectives. docs/compare.md has their definitions and sources."""
