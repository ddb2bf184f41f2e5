"""A whole `check`, from the start of the interpreter, beside importing sympy and numpy."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import Comparison, interleaved


def python(*arguments: str) -> None:
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True, cwd=Path(__file__).parents[1])


def measure() -> Iterator[Comparison]:
    times = interleaved(
        lambda: python("cli.py", "check", "scenarios/colored-mnist.yaml"),
        lambda: python("-c", "import sympy, numpy"),
        rounds=11,
    )
    yield Comparison("check of colored-mnist", 'python -c "import sympy, numpy"', *times, "target: at most 2")
