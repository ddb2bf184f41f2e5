"""The matrices with entries on a grid. Those that cut X into the same cells count once."""

from itertools import product
from math import comb

import numpy as np
from flint import fmpq

from irm_symbolic import limits
from irm_symbolic.budget import checkpoint
from irm_symbolic.errors import ScenarioError, quote
from irm_symbolic.exact.rationals import over_common_denominator
from irm_symbolic.model.maps import LinearMap, renumbered
from irm_symbolic.model.operations import number
from irm_symbolic.model.scenario import LinearGrid
from irm_symbolic.model.variables import Indices, Scope, size

_FIX = "Use a smaller grid or rank, or observe fewer variables."


class Matrices:
    """Checks the limits when it is made, and lists the maps when it is called."""

    def __init__(self, spec: LinearGrid, observed: Scope) -> None:
        for variable in observed:
            if not variable.is_numeric:
                cause = f"`linear` needs numbers, but {quote(variable.name)} has labels."
                raise ScenarioError(spec.place, cause, "Leave it out of `observed`, or use `subsets` or `maps`.")
        self.observed, self.rank = observed, min(spec.rank, len(observed))
        rows = len(spec.grid) ** len(observed)
        limits.enforce(rows, limits.MATRICES, spec.place, "the grid has {} rows", _FIX)
        what = "the matrices and the points of X make {} pairs or more"
        limits.enforce(rows // len(spec.grid) * size(observed), limits.MAP_ENTRIES, spec.place, what, _FIX)
        directions: dict[str, tuple[fmpq, ...]] = {}
        for row in sorted(product(spec.grid, repeat=len(observed)), key=_complexity):
            lead = next((entry for entry in row if entry), 1)
            directions.setdefault(repr([entry / lead for entry in row]), row)
        self.rows = list(directions.values())
        matrices = sum(comb(len(self.rows), rows) for rows in range(1, self.rank + 1))
        limits.enforce(matrices, limits.MATRICES, spec.place, "the class has {} matrices", _FIX)
        limits.enforce(matrices * size(observed), limits.MAP_ENTRIES, spec.place, what, _FIX)

    def __call__(self) -> list[LinearMap]:
        found: dict[bytes, LinearMap] = {}

        def is_new(feature: LinearMap) -> bool:
            checkpoint()
            return found.setdefault(feature.cells.tobytes(), feature) is feature

        newest = single = list(
            filter(is_new, (LinearMap(self.observed, (row,), self._cells(row)) for row in self.rows))
        )
        for _ in range(self.rank - 1):
            newest = list(filter(is_new, (_stacked(upper, lower) for upper in newest for lower in single)))
        return list(found.values())

    def _cells(self, row: tuple[fmpq, ...]) -> Indices:
        terms = [c * number(x) for c, variable in zip(row, self.observed, strict=True) for x in variable.values]
        integers, _ = over_common_denominator(terms)
        integers = integers.astype(np.int64) if abs(integers).sum() < 2**62 else integers
        values = np.zeros(1, dtype=integers.dtype)
        for variable in self.observed:
            values, integers = (np.add.outer(values, integers[: len(variable)]).reshape(-1), integers[len(variable) :])
        return renumbered(values)[0]


def _stacked(upper: LinearMap, lower: LinearMap) -> LinearMap:
    cells, _ = renumbered(upper.cells * len(lower.cells) + lower.cells)
    return LinearMap(upper.scope, upper.rows + lower.rows, cells)


def _complexity(row: tuple[fmpq, ...]) -> tuple[object, ...]:
    return sum(map(bool, row)), sum(abs(c.p) + c.q for c in row), [not c for c in row], [c < 0 for c in row]
