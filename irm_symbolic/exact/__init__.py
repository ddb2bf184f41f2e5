"""Exact numbers, and exact decisions about them. Nothing here knows about IRM."""
