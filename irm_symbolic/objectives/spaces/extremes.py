"""Finitely many domains of E, among which every predictor has a worst one under square loss."""

from itertools import product

import numpy as np

from irm_symbolic.discrete.hulls import Hull
from irm_symbolic.discrete.problem import FiniteProblem
from irm_symbolic.discrete.stable import StableSet
from irm_symbolic.gaussian.regression.problem import RegressionProblem
from irm_symbolic.model.variables import lifted, size
from irm_symbolic.solving.tables import Joint

_MOST = 64


def extreme_tables(problem: FiniteProblem | RegressionProblem) -> list[Joint] | None:
    """None if there is no short list."""
    if isinstance(problem, RegressionProblem):
        tables = problem.over.extreme_tables()
    elif isinstance(problem.domains, StableSet):
        tables = _adversaries(problem.domains)
    else:
        assert isinstance(problem.domains, Hull)
        tables = problem.domains.extreme_tables(problem.family.observed)
    return tables if tables and len(tables) <= _MOST + len(problem.listed) else None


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
