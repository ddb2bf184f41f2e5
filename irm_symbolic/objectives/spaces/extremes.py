"""Finitely many domains of E, among which every predictor has a worst one under square loss."""

from irm_symbolic.discrete.hulls import Hull
from irm_symbolic.discrete.problem import FiniteProblem
from irm_symbolic.discrete.stable import StableSet
from irm_symbolic.gaussian.regression.problem import RegressionProblem
from irm_symbolic.solving.tables import Joint

_MOST = 64


def extreme_tables(problem: FiniteProblem | RegressionProblem) -> list[Joint] | None:
    """None if there is no short list."""
    if isinstance(problem, RegressionProblem):
        tables = problem.over.extreme_tables()
    elif isinstance(problem.domains, StableSet):
        extremes = problem.domains.extremes(_MOST)
        tables = [*problem.tables(), *(domain[problem.family.observed] for domain in extremes)] if extremes else None
    else:
        assert isinstance(problem.domains, Hull)
        tables = problem.domains.extreme_tables(problem.family.observed)
    return tables if tables and len(tables) <= _MOST + len(problem.listed) else None
