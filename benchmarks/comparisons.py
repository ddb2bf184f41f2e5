"""A whole `compare` beside a whole `check`, from the start of the interpreter."""

from collections.abc import Iterator

from benchmarks.startup import python
from benchmarks.timing import Comparison, interleaved

_SCENARIO = "scenarios/colored-mnist.yaml"


def measure() -> Iterator[Comparison]:
    for options, target in (((), "target: at most 10"), (("--path",), "no target")):
        times = interleaved(
            lambda: python("cli.py", "compare", _SCENARIO, *options),  # noqa: B023
            lambda: python("cli.py", "check", _SCENARIO),
            rounds=7,
        )
        yield Comparison(" ".join(["compare", *options, "on colored-mnist"]), "check on the same", *times, target)
