"""Run the benchmarks: all of them, or the groups that are named."""

import sys
from importlib import import_module

GROUPS = ("startup", "comparisons", "symbolic", "counterexamples", "sizes", "hard", "sweeps", "tables")

if __name__ == "__main__":
    if not set(sys.argv[1:]) <= set(GROUPS):
        sys.exit(f"The groups are: {', '.join(GROUPS)}.")
    for group in sys.argv[1:] or GROUPS:
        for comparison in import_module(f"benchmarks.{group}").measure():
            print(comparison, flush=True)
