"""How often a predictor's best label is the true one. Between equally good labels it tosses a coin."""

import numpy as np
from flint import fmpq

from irm_symbolic.analysis.problem import Problem
from irm_symbolic.discrete.joints import summed
from irm_symbolic.discrete.problem import FiniteProblem
from irm_symbolic.exact.algebraic import difference
from irm_symbolic.exact.reals import Bounds, Real
from irm_symbolic.exact.sums import Sum
from irm_symbolic.gaussian.classification.problem import ClassificationProblem
from irm_symbolic.gaussian.classification.scores import risk_in
from irm_symbolic.model.linear import AffinePredictor
from irm_symbolic.model.predictors import Predictor
from irm_symbolic.objectives.choices import Pick
from irm_symbolic.solving.tables import Joint

_UNKNOWN = 0


def accuracy(problem: Problem, pick: Pick) -> dict[str, Real] | None:
    """In each listed domain. None for a regression: square loss on a Gaussian target, or on more than two numbers."""
    predictor = pick.predictor
    if isinstance(problem, ClassificationProblem) and isinstance(predictor, AffinePredictor):
        return {m.name: difference(Sum(fmpq(1)), risk_in(m.table, predictor, "zero-one")) for m in problem.listed}
    if not isinstance(problem, FiniteProblem) or not isinstance(predictor, Predictor):
        return None
    outcomes = problem.task.outcomes
    if problem.loss == "square" and any(variable.is_numeric and len(variable) > 2 for variable in outcomes.scope):
        return None
    positions, scale = outcomes.positions
    losses = problem.task.loss.table(predictor).ranks()
    least, is_loose = np.minimum.reduce(losses, axis=1), np.zeros(len(losses), dtype=bool)
    if pick.radius:
        is_loose = ~np.isin(np.arange(len(losses)), list(pick.sharp))
        least[is_loose] += 4 * pick.radius * fmpq(abs(positions).sum(), scale)
    is_best = losses <= least[:, np.newaxis]
    ties = np.where(is_loose & (is_best.sum(1) > 1), _UNKNOWN, is_best.sum(1))

    def share(joint: Joint) -> Real:
        """A free point counts as wrong. So does, in the lower bound, one that is too close to a tie to tell."""
        right = (summed(joint.mass, predictor.choices, len(losses) + 1)[:-1] * is_best.astype(object)).sum(1)
        by_ties = {int(count): fmpq(right[ties == count].sum(), joint.denominator) for count in np.unique(ties)}
        doubtful = by_ties.pop(_UNKNOWN, 0)
        sure = sum((mass / count for count, mass in by_ties.items()), fmpq(0))
        return Bounds(sure, sure + doubtful) if doubtful else Sum(sure)

    return {marginals.name: share(marginals[predictor.scope]) for marginals in problem.listed}
