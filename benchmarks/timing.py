"""Timing two pieces of work side by side."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median


@dataclass(frozen=True)
class Comparison:
    work: str
    beside: str
    seconds: float
    baseline: float
    target: str
    megabytes: float | None = None

    def __str__(self) -> str:
        ratio = self.seconds / self.baseline
        times = f"{ratio:.2f} times the time" if ratio > 0.5 else f"{1 / ratio:,.0f} times faster"
        own = f"{self.work}: {self.seconds:.3g} s" + (f", in {self.megabytes:,.0f} MB" if self.megabytes else "")
        return f"{own}\n  {self.beside}: {self.baseline:.3g} s\n  {times} ({self.target})"


def interleaved(work: Callable[[], object], baseline: Callable[[], object], rounds: int) -> tuple[float, float]:
    """The median time of each. They take turns, so that a busy machine slows both alike."""
    times = [(seconds(work), seconds(baseline)) for _ in range(rounds)]
    return median(own for own, _ in times), median(other for _, other in times)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start
