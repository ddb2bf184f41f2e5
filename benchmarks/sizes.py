"""A whole `check` of large random problems, beside floating-point peers. Each time is a mean over three problems."""

from collections.abc import Callable, Iterator
from functools import partial
from statistics import fmean, median

import numpy as np

from benchmarks import networks, peers
from benchmarks.checks import check_megabytes, check_seconds, loaded
from benchmarks.networks import Document
from benchmarks.timing import Comparison, seconds

SEEDS = range(3)
SAMPLES = {"pyAgrum": (peers.pyagrum, 300), "pgmpy": (peers.pgmpy, 100)}


def measure() -> Iterator[Comparison]:
    small, large = partial(networks.binary, 16), partial(networks.binary, 20)
    yield from _beside_peers("all subsets of 16 binary features", small, 200)
    yield _beside_smaller("all subsets of 20 binary features", large, "16 features", small, 30)
    gaussian = partial(networks.gaussian, 16)
    yield Comparison(
        "all subsets of 16 Gaussian features",
        "a numpy solve for each subset and domain",
        _ours(gaussian),
        fmean(peers.every_solve(loaded(gaussian(seed))) for seed in SEEDS),
        "target: at least 10 times faster",
    )
    small, large = partial(networks.points, 24), partial(networks.points, 30)
    beside = "numpy's a*b == c*d on 2^24 integers"
    yield Comparison("every map on 24 points", beside, _ours(small), _products(), "target: at most 10")
    yield _beside_smaller("every map on 30 points", large, "24 points", small, 80)
    if networks.ALARM.exists():
        yield from _beside_peers("alarm.bif with 12 observed variables", networks.alarm, 30)
    else:
        print("alarm.bif is left out: there is no ../shared/data/alarm.bif.")


def _ours(problem: Callable[[int], Document]) -> float:
    return fmean(check_seconds(problem(seed)) for seed in SEEDS)


def _beside_peers(work: str, problem: Callable[[int], Document], target: int) -> Iterator[Comparison]:
    for name, (peer, sample) in SAMPLES.items():
        theirs = fmean(peers.every_subset(peer, loaded(problem(seed)), sample) for seed in SEEDS)
        beside = f"{name}, a query for each subset and domain (a sample of {sample} subsets, scaled up)"
        yield Comparison(work, beside, _ours(problem), theirs, f"target: at least {target} times faster than pyAgrum")


def _beside_smaller(
    work: str, large: Callable[[int], Document], beside: str, small: Callable[[int], Document], target: int
) -> Comparison:
    memory = max(check_megabytes(large(seed)) for seed in SEEDS)
    return Comparison(work, beside, _ours(large), _ours(small), f"target: at most {target}, in 1 GB", memory)


def _products() -> float:
    a, b, c, d = np.random.default_rng(0).integers(2**30, size=(4, 2**24))
    return median(seconds(lambda: a * b == c * d) for _ in range(9))
