"""Local search from many seeded starts, in floating point. What it finds is never called an optimum without a label."""

import warnings
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from irm_symbolic.budget import checkpoint
from irm_symbolic.exact.floats import Floats
from irm_symbolic.exact.smt import UndecidedError
from irm_symbolic.optima.programs import Program

Smooth: TypeAlias = Callable[[Floats], Floats]
"""From a point to a row for each of the program's forms, in order: its value, and then its gradient."""

_STARTS = 12
_FEASIBLE = _TIED = 1e-9
_APART = 1e-2
_UNBOUNDED = 1e9


def best_found(
    program: Program, functions: Smooth, starts: Sequence[Floats], scale: Floats
) -> tuple[list[Floats], float]:
    """The distinct points that tie for the least value, the best first, and that value.

    Besides the given starts there are random ones, about `scale` away from them.
    """
    random, search = np.random.default_rng(0), _Search(program, functions)
    extra = range(_STARTS if len(scale) <= 40 else _STARTS // 4)
    scattered = (starts[k % len(starts)] + random.normal(size=len(scale)) * scale * 0.3 * (1 + k % 4) for k in extra)
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        found = [*starts, *map(search.descend, (*starts, *scattered))]
        values = np.array(list(map(search.value, found)))
    least = float(values.min())
    if not np.isfinite(least) or least < -_UNBOUNDED * (1 + min(abs(values[: len(starts)]))):
        raise UndecidedError
    tied: list[Floats] = []
    for k in values.argsort(kind="stable")[: np.count_nonzero(values <= least + _TIED * (1 + abs(least)))]:
        tied += [found[k]] * all((abs(found[k] - other) > _APART * (scale + abs(other))).any() for other in tied)
    return tied, least


class _Search:
    def __init__(self, program: Program, functions: Smooth) -> None:
        sizes = np.cumsum([len(program.costs), len(program.constraints), len(program.squares)])
        self.weight, self.is_smooth = float(program.weight), len(program.costs) == 1
        self.is_free = self.is_smooth and not program.constraints
        self._parts = lru_cache(maxsize=1)(lambda key: np.split(functions(np.frombuffer(key)), sizes))

    def parts(self, point: Floats) -> list[Floats]:
        checkpoint()
        return self._parts(point.tobytes())

    def value(self, point: Floats) -> float:
        costs, constraints, squares, _ = (part[:, 0] for part in self.parts(point))
        value = costs.max() + self.weight * squares @ squares
        return (
            float(value) if np.isfinite(value) and (abs(constraints) <= _FEASIBLE * (1 + abs(value))).all() else np.inf
        )

    def descend(self, start: Floats) -> Floats:
        """The last unknown of a constrained search is a ceiling on the costs."""
        from scipy.optimize import minimize

        def penalised(point: Floats, cost: Floats) -> tuple[float, Floats]:
            squares = self.parts(point)[2]
            slope = 2 * self.weight * squares[:, 0] @ squares[:, 1:]
            return cost[0] + self.weight * squares[:, 0] @ squares[:, 0], cost[1:] + slope

        if self.is_free:
            options = {"gtol": 1e-10, "maxiter": 600}
            return np.asarray(minimize(lambda x: penalised(x, self.parts(x)[0][0]), start, jac=True, options=options).x)

        def objective(point: Floats) -> tuple[float, Floats]:
            value, slope = penalised(point[:-1], np.append(point[-1], 0 * start))
            return value, np.append(slope, 1)

        def limit(kind: str, part: int, lift: int) -> dict[str, Any]:
            def slopes(point: Floats) -> Floats:
                rows = self.parts(point[:-1])[part]
                return np.column_stack([-rows[:, 1:], np.full(len(rows), lift)])

            return {"type": kind, "fun": lambda x: lift * x[-1] - self.parts(x[:-1])[part][:, 0], "jac": slopes}

        sides = [limit("ineq", 0, 1), *[limit("eq", 1, 0)] * bool(len(self.parts(start)[1]))]
        first, options = np.append(start, self.parts(start)[0][:, 0].max()), {"ftol": 1e-13, "maxiter": 100}
        return np.asarray(
            minimize(objective, first, jac=True, method="SLSQP", constraints=sides, options=options).x[:-1]
        )
