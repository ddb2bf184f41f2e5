"""Finitely many domains of E, among which every predictor has a worst one under square loss."""

from itertools import product

import numpy as np

from irm_symbolic.discrete.problem import FiniteProblem
from irm_symbolic.discrete.stable import StableSet
from irm_symbolic.exact.boxes import Box
from irm_symbolic.exact.sparse import degree
from irm_symbolic.gaussian.regression.problem import RegressionProblem
from irm_symbolic.gaussian.regression.worst import OverHull
from irm_symbolic.model.variables import lifted, size
from irm_symbolic.solving.tables import Joint, PolynomialJoint

_MOST = 64


def extreme_tables(problem: FiniteProblem | RegressionProblem) -> list[Joint] | None:
    """None if there is no short list."""
    if isinstance(problem, RegressionProblem):
        over = problem.over
        if not isinstance(over, OverHull) or (over.box and over.box.has_escapes):
            return None
        corners = _corners(over.box.joint(()), over.box.box, over.box.convex) if over.box else []
    elif isinstance(domains := problem.domains, StableSet):
        return _adversaries(domains)
    else:
        box = getattr(domains, "parametric", None)
        corners = _corners(box.joint(problem.family.observed), box.box, frozenset()) if box else []
    return None if corners is None else [*problem.tables(), *corners]


def _corners(joint: PolynomialJoint, box: Box, convex: frozenset[int]) -> list[Joint] | None:
    """They suffice if a risk is monotone or convex in each coordinate."""
    degrees = [(degree(joint.coefficients, axis), degree(joint.denominator, axis)) for axis in range(len(box))]
    if any(max(pair) > 1 and not (pair == (2, 0) and axis in convex) for axis, pair in enumerate(degrees)):
        return None
    if 2 ** len(box) > _MOST:
        return None
    tables = [joint.at(corner) for corner in product(*((side.low, side.high) for side in box))]
    return None if None in tables else list(filter(None, tables))


def _adversaries(domains: StableSet) -> list[Joint] | None:
    """Each fixes x₁, and sets x₂ by the label drawn."""
    scope, kernel = domains.task.family.observed, domains.kernel
    others = tuple(variable for variable in scope if variable not in domains.stable)
    if sum(size(others) ** int(labels) for labels in domains.labels) > _MOST:
        return None
    fibres = lifted(np.arange(size(scope)), scope, domains.stable + others).reshape(len(kernel), -1)
    tables = []
    for law, fibre in zip(kernel, fibres, strict=True):
        for points in product(fibre, repeat=len(labels := np.flatnonzero(law))):
            mass = np.zeros((size(scope), len(law)), dtype=object)
            mass[list(points), labels] = law[labels]
            tables.append(Joint(mass, law.sum()))
    return tables
