"""Under square loss a predictor is a regression: on (1, X) for a Gaussian X, and on indicators for a finite one."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from flint import fmpq

from irm_symbolic.discrete.problem import FiniteProblem
from irm_symbolic.exact.rationals import Array
from irm_symbolic.exact.reals import INFINITY
from irm_symbolic.gaussian.regression.problem import RegressionProblem
from irm_symbolic.model.findings import AnyPredictor
from irm_symbolic.model.linear import AffinePredictor
from irm_symbolic.model.predictors import Predictor
from irm_symbolic.model.variables import Flags
from irm_symbolic.solving.tables import Joint
from irm_symbolic.symbols.elements import in_common
from irm_symbolic.symbols.matrices import basis, kernel, product, zeros


class Basis(ABC):
    """Weights have a row for each of `size` functions of X, and a column for each coordinate of Y."""

    size: int

    @abstractmethod
    def moments(self, joint: Joint) -> tuple[Array, Array]:
        """The first and the second moments of the functions and then of Y."""

    @abstractmethod
    def predictor(self, weights: Array, free: Array) -> AnyPredictor:
        """Any mixture of the columns of `free` can be added to it."""

    @abstractmethod
    def reach(self, weights: Array, free: Array, errors: Sequence[Array]) -> fmpq | None:
        """A bound on the L² norm of Σ εᵢ·errorᵢ for |εᵢ| ≤ 1, in every domain that matters to a finite risk.

        None if errors of that size could decide whether the o.o.d. risk is finite.
        """

    def sharp_acts(self, predictor: Any, errors: Sequence[Array]) -> frozenset[int]:
        """Those that no error touches."""
        return frozenset()


class Indicators(Basis):
    """Those of the points that some of the tables reach."""

    def __init__(self, problem: FiniteProblem, reached: Flags) -> None:
        self.scope, self.reached, self.size = problem.family.observed, reached, int(reached.sum())
        positions, denominator = problem.task.outcomes.positions
        self.positions = positions * fmpq(1, denominator)

    def moments(self, joint: Joint) -> tuple[Array, Array]:
        mass = joint.mass * fmpq(1, joint.denominator)
        points, labels, cross = mass[self.reached].sum(1), mass.sum(0), product(mass[self.reached], self.positions)
        second = np.block([[np.diag(points) * fmpq(1), cross], [cross.T, self.positions.T * labels @ self.positions]])
        return np.concatenate([points, labels @ self.positions]), second

    def predictor(self, weights: Array, free: Array) -> Predictor:
        acts = np.zeros((len(self.reached), 1 + weights.shape[1]), dtype=object)
        for point, row, freedom in zip(np.flatnonzero(self.reached), weights, free, strict=True):
            if not freedom.any():
                acts[point, 1:], acts[point, 0] = in_common(row.tolist())
        return Predictor.of(self.scope, np.arange(len(acts)), acts)

    def reach(self, weights: Array, free: Array, errors: Sequence[Array]) -> fmpq:
        return sum((abs(error).sum() for error in errors), fmpq(0))

    def sharp_acts(self, predictor: Predictor, errors: Sequence[Array]) -> frozenset[int]:
        touched = predictor.choices_over(self.scope)[self.reached][np.any([e != 0 for e in errors], axis=(0, 2))]
        return frozenset(range(len(predictor.acts))) - set(touched.tolist())


class Coordinates(Basis):
    def __init__(self, problem: RegressionProblem) -> None:
        self.problem, self.size = problem, 1 + len(problem.task.inputs)

    def moments(self, joint: Joint) -> tuple[Array, Array]:
        second = joint.mass * fmpq(1, joint.denominator)
        return second[0], second

    def predictor(self, weights: Array, free: Array) -> AffinePredictor:
        return AffinePredictor(self.problem.task.inputs, weights, basis(free.T).T if free.size else zeros(0, 0))

    def reach(self, weights: Array, free: Array, errors: Sequence[Array]) -> fmpq | None:
        """For any u, ‖u‖ ≤ 1 + ‖u‖² ≤ 1 + 2·R(f + u) + 2·R(f)."""
        over, centre = self.problem.over, self.predictor(weights, free)
        is_finite = over.worst_case(centre).value is not INFINITY
        if not is_finite and not over.is_exposed(centre) and (flat := over.finite_flat):
            rows = kernel(flat.directions.T).T
            if (abs(product(rows, weights - flat.point)) <= sum(abs(product(rows, e)) for e in errors)).all():
                return None

        def ceiling(step: Array) -> fmpq | None:
            moved = self.predictor(weights + step, free[:, :0])
            if not is_finite:
                return max(self.problem.risk(moved, moments).bounds()[1] for moments in self.problem.listed)
            return None if (worst := over.worst_case(moved).value) is INFINITY else worst.bounds()[1]

        reach, here = fmpq(0), ceiling(0 * weights)
        for error in errors:
            if here is None or (there := ceiling(error / (length := abs(error).max()))) is None:
                return None
            reach += length * (1 + 2 * here + 2 * there)
        return reach
