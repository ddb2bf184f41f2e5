"""The objectives that `compare` sets side by side, and what they are solved on."""
