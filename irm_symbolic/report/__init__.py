"""Results to JSON and to the terminal. No mathematics."""
