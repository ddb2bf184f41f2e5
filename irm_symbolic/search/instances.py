"""A small scenario as plain numbers: a chain of variables, each drawn given all those before it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from math import prod
from typing import TypeAlias

from flint import fmpq

Row: TypeAlias = tuple[fmpq, ...]
"""A law, or one number of a Gaussian equation. It is empty where no mass reaches it, and any law would do."""
Table: TypeAlias = tuple[Row, ...]
"""A law for each point of the earlier variables. Or the slopes on them, then the intercept, then the variance."""
Domain: TypeAlias = tuple[Table, ...]


@dataclass(frozen=True, order=True)
class Layout:
    """`sizes` has each variable's number of values, or 0 for a real one. `cap` narrows the class of maps.

    Under `stable`, the variables before the target are X₁ and its table is the kernel. The others have it last, and
    one more domain: a test domain, or the far end of a box that starts at the first training domain.
    """

    sizes: tuple[int, ...]
    target: int
    domains: str
    cap: int | None = None

    @property
    def is_real(self) -> bool:
        return not self.sizes[0]

    @property
    def size(self) -> int:
        return len(self.sizes) if self.is_real else prod(self.sizes)

    @property
    def names(self) -> tuple[str, ...]:
        before, after = self.target, len(self.sizes) - self.target - 1
        return (*_named("A" if self.domains == "stable" else "X", before), "Y", *_named("Z", after))

    def is_shared(self, variable: int) -> bool:
        return self.domains == "stable" and variable == self.target

    def height(self, variable: int) -> int:
        return variable + 2 if self.is_real else prod(self.sizes[:variable])

    def keys(self, variable: int) -> list[tuple[int, ...]]:
        return list(product(*map(range, self.sizes[:variable])))

    def rows(self, variable: int, position: int, most: int) -> tuple[Row, ...]:
        """What one row can be, simplest first, with denominators up to `most`."""
        return _numbers(most, position == variable + 1) if self.is_real else _laws(self.sizes[variable], most)

    def complexity(self, row: Row) -> int:
        """The largest denominator. A Gaussian number counts by its numerator too."""
        return int(max((max(x.q, abs(x.p)) for x in row), default=1))


@dataclass(frozen=True)
class Instance:
    layout: Layout
    train: tuple[Domain, ...]
    extra: tuple[Domain, ...] = ()

    @property
    def domains(self) -> tuple[Domain, ...]:
        return self.train + self.extra

    @property
    def denominator(self) -> int:
        return max(self.layout.complexity(row) for row in self.rows())

    @property
    def rank(self) -> tuple[int, int, int]:
        """The order of "smallest"."""
        return self.layout.size, len(self.train), self.denominator

    def rows(self) -> Iterator[Row]:
        return (row for domain in self.domains for table in domain for row in table)

    def with_domains(self, domains: list[Domain]) -> "Instance":
        return replace(self, train=tuple(domains[: len(self.train)]), extra=tuple(domains[len(self.train) :]))

    def filled(self) -> "Instance":
        """With each empty row taken from another domain, or else from its own table, so as to add no arrow."""

        def table(own: Table, variable: int) -> Table:
            others = [domain[variable] for domain in self.domains]
            alike = [other for other in others if all(a == b or not (a and b) for a, b in zip(own, other, strict=True))]
            return tuple(next(filter(None, (row, *(other[k] for other in alike), *own))) for k, row in enumerate(own))

        return self.with_domains([tuple(map(table, domain, range(len(domain)))) for domain in self.domains])


def _named(letter: str, count: int) -> list[str]:
    return [letter] if count == 1 else [f"{letter}{k + 1}" for k in range(count)]


@cache
def _laws(size: int, most: int) -> tuple[Row, ...]:
    chances = sorted({fmpq(p, q) for q in range(1, most + 1) for p in range(q + 1)}, reverse=True)
    allowed = set(chances)

    def laws(left: fmpq, size: int) -> Iterator[Row]:
        if size == 1:
            yield from [(left,)] * (left in allowed)
        else:
            yield from ((p, *rest) for p in chances if p <= left for rest in laws(left - p, size - 1))

    return tuple(sorted(laws(fmpq(1), size), key=lambda law: max(p.q for p in law)))


@cache
def _numbers(most: int, is_variance: bool) -> tuple[Row, ...]:
    numbers = {fmpq(p, q) for q in range(1, most + 1) for p in range(0 if is_variance else -most, most + 1)}
    return tuple((x,) for x in sorted(numbers, key=lambda x: (max(x.q, abs(x.p)), x.q, abs(x - is_variance), x < 0)))
