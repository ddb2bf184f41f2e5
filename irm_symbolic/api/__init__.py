"""The Python interface: `load`, and a function for each command. A command loads only its own module."""
