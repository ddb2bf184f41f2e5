"""The search for a counterexample without each of (i), (ii) and (v), beside a whole `check`, in one process."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import irm_symbolic
from benchmarks.timing import Comparison, interleaved

SCENARIO = Path(__file__).parents[1] / "scenarios/colored-mnist.yaml"


def search(condition: str) -> str:
    return irm_symbolic.counterexample(drop=condition).report()


def check() -> str:
    return irm_symbolic.check(irm_symbolic.load(SCENARIO)).report()


def measure() -> Iterator[Comparison]:
    for condition in ("i", "ii", "v"):
        times = interleaved(partial(search, condition), check, rounds=11)
        yield Comparison(f"counterexample --drop {condition}", "check of colored-mnist", *times, "target: at most 20")
