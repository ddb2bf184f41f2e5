"""Problems on which the fast paths gain little, each beside a generic one of its size."""

from collections.abc import Iterator

from benchmarks.checks import check_megabytes, check_seconds
from benchmarks.networks import Document, binary, cancelling, points
from benchmarks.timing import Comparison


def identical(features: int) -> Document:
    return binary(features, 0) | {"train": {"a": {}, "b": {}, "c": {}}}


def nearly_identical(count: int) -> Document:
    """The domains differ at one point, so half of all the cells are invariant."""
    document = points(count, 0, identical=True)
    target = document["model"]["Y"]
    document["train"]["b"] = {"Y": target | {"table": target["table"] | {"0": ["1/2", "rest"]}}}
    return document


def measure() -> Iterator[Comparison]:
    few_values = {"features": {"all": {"max_values": 3}}}
    for work, hard, generic in (
        ("invariance by cancellation, 16 features", cancelling(16, 0), binary(16, 0)),
        ("invariance by cancellation, 20 features", cancelling(20, 0), binary(20, 0)),
        ("every feature shifts, 20 features", binary(20, 0, shifts=20), binary(20, 0)),
        ("identical domains, 20 features", identical(20), binary(20, 0)),
        ("identical domains, every map on 30 points", points(30, 0, identical=True), points(30, 0)),
        ("the same with at most 3 values", points(30, 0, identical=True) | few_values, points(30, 0) | few_values),
        ("domains that differ at one point, every map on 16 points", nearly_identical(16), points(16, 0)),
        ("the same on 24 points", nearly_identical(24), points(24, 0)),
    ):
        times = check_seconds(hard, rounds=1), check_seconds(generic, rounds=1)
        yield Comparison(work, "a generic problem of that size", *times, "no target", check_megabytes(hard))
