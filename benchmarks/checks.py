"""The time and memory of a whole `check`, from reading the file."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import irm_symbolic
from benchmarks.networks import Document
from benchmarks.timing import seconds

# A process inherits the high-water mark of its parent, so a small one stands in between.
_MEMORY = """
import resource, subprocess, sys
subprocess.run([sys.executable, *sys.argv[1:]], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
"""


@contextmanager
def written(document: Document) -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        (path := Path(folder) / "scenario.yaml").write_text(json.dumps(document), encoding="utf-8")
        yield path


def loaded(document: Document) -> irm_symbolic.Scenario:
    with written(document) as path:
        return irm_symbolic.load(path)


def check_seconds(document: Document, rounds: int = 3) -> float:
    def check() -> None:
        if irm_symbolic.check(irm_symbolic.load(path)).unfinished:
            raise AssertionError("the check did not finish")

    with written(document) as path:
        return median(seconds(check) for _ in range(rounds))


def megabytes(*arguments: object) -> float:
    """The peak resident memory of one command, the interpreter included."""
    command = [sys.executable, "-c", _MEMORY, "-m", "irm_symbolic", *map(str, arguments)]
    return float(subprocess.run(command, check=True, capture_output=True).stdout)


def check_megabytes(document: Document) -> float:
    with written(document) as path:
        return megabytes("check", path)
