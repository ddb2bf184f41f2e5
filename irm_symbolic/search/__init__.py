"""Searches over scenarios: for one that refutes a claim, and for the domains that repair one."""
