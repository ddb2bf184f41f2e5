"""Listing candidate maps: the subsets of the observed variables, and the matrices with entries on a grid."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import chain, combinations, product
from math import comb
from typing import TypeVar

from flint import fmpq

from irm_symbolic import limits
from irm_symbolic.budget import checkpoint
from irm_symbolic.model.findings import M
from irm_symbolic.model.scenario import LinearGrid

SMALLER = "Use a smaller grid or rank, or observe fewer variables."
_Item = TypeVar("_Item")


def subsets(items: Iterable[_Item], most: int) -> Iterator[tuple[_Item, ...]]:
    """Small ones first, and in dictionary order within a size."""
    items = list(items)
    return chain.from_iterable(combinations(items, size) for size in range(min(most, len(items)) + 1))


class Grid:
    """Checks the limits when it is made. `rows` has the simplest row in each direction."""

    def __init__(self, spec: LinearGrid, variables: int) -> None:
        limits.enforce(len(spec.grid) ** variables, limits.MATRICES, spec.place, "the grid has {} rows", SMALLER)
        directions: dict[str, tuple[fmpq, ...]] = {}
        for row in sorted(product(spec.grid, repeat=variables), key=_complexity):
            lead = next((entry for entry in row if entry), 1)
            directions.setdefault(repr([entry / lead for entry in row]), row)
        self.rows, self.rank = list(directions.values()), min(spec.rank, variables)
        self.matrices = sum(comb(len(self.rows), rows) for rows in range(1, self.rank + 1))
        limits.enforce(self.matrices, limits.MATRICES, spec.place, "the class has {} matrices", SMALLER)

    def maps(
        self, single: Callable[[tuple[fmpq, ...]], M], stacked: Callable[[M, M], M], key: Callable[[M], Hashable]
    ) -> list[M]:
        """Those with the same key count once."""
        found: dict[Hashable, M] = {}

        def is_new(feature: M) -> bool:
            checkpoint()
            return found.setdefault(key(feature), feature) is feature

        newest = first = list(filter(is_new, map(single, self.rows)))
        for _ in range(self.rank - 1):
            newest = list(filter(is_new, (stacked(upper, lower) for upper in newest for lower in first)))
        return list(found.values())


def _complexity(row: tuple[fmpq, ...]) -> tuple[object, ...]:
    return sum(map(bool, row)), sum(abs(c.p) + c.q for c in row), [not c for c in row], [c < 0 for c in row]
