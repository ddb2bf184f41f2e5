"""Objectives under cross-entropy, as functions of the scores (logits). Their optima are only sought numerically."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from flint import fmpq

from irm_symbolic.discrete.problem import FiniteProblem
from irm_symbolic.exact.floats import Floats
from irm_symbolic.exact.rationals import Array, from_float, objects, over_common_denominator
from irm_symbolic.exact.reals import Guess
from irm_symbolic.exact.sums import Sum
from irm_symbolic.gaussian.classification.problem import ClassificationProblem
from irm_symbolic.gaussian.classification.proposals import RoughDomain, logistic_regression
from irm_symbolic.model.findings import AnyPredictor
from irm_symbolic.model.linear import AffinePredictor
from irm_symbolic.model.predictors import Predictor
from irm_symbolic.objectives.choices import Choice, NotApplicableError, Pick, TooLargeError
from irm_symbolic.objectives.spaces.squares import require_few
from irm_symbolic.objectives.terms import Goal, Statistic
from irm_symbolic.optima.descents import best_found
from irm_symbolic.optima.programs import Program

_LEAST_CHANCE = 1e-15
_NODES = 1_001
_FLOAT_RANGE = 10**12


class Scores(ABC):
    """The searches start from `starts`, and from the `hints`: predictors that other objectives have picked."""

    starts: list[Floats]

    def __init__(self, hints: Sequence[Any]) -> None:
        self.hints = hints

    @abstractmethod
    def statistics(self, point: Floats) -> dict[Statistic, Floats]:
        """For each statistic, a row for each training domain: its value, and then its gradient."""

    @abstractmethod
    def predictor(self, point: Floats) -> AnyPredictor: ...

    @abstractmethod
    def point_of(self, predictor: Any) -> Floats: ...

    def minimise(self, goal: Goal, exact: bool = True) -> Choice:
        if any(statistic == "shift" for statistic, _ in goal.keys):
            raise NotApplicableError("a shift of the residual needs square loss")
        if any(abs(x) > _FLOAT_RANGE for term in goal.terms for x in (goal.weight, *term.weights.values())):
            raise TooLargeError("its setting is too large for a search in floating point")
        keys, unknowns = goal.keys, len(self.starts[0])
        mixing = np.array([[float(Sum(term.weights.get(key, fmpq(0)))) for key in keys] for term in goal.terms])

        def functions(point: Floats) -> Floats:
            rows = self.statistics(point) | {"one": np.eye(1, 1 + unknowns)}
            return np.asarray(mixing @ np.reshape([rows[name][domain] for name, domain in keys], (-1, 1 + unknowns)))

        starts = [np.zeros(unknowns), *self.starts, *map(self.point_of, self.hints)]
        scale = np.maximum(abs(self.starts[0]), abs(self.starts[0]).mean() + 0.1)
        points, value = best_found(Program(*goal.split(list(mixing)), goal.weight), functions, starts, scale)
        return Choice(
            [Pick(self.predictor(point)) for point in points],
            Guess.of(value),
            "unknown",
            has_worst=False,
            is_proved=False,
        )


class Logits(Scores):
    """A score for each point that training reaches and each label, of which the first is 0."""

    def __init__(self, problem: FiniteProblem, hints: Sequence[Any]) -> None:
        super().__init__(hints)
        self.scope, tables = problem.family.observed, problem.tables()[: len(problem.scenario.train)]
        self.reached = np.any([(joint.mass != 0).any(1) for joint in tables], axis=0)
        require_few(int(self.reached.sum()) * (len(problem.axes) - 1))
        if len(problem.axes) == 1:
            raise NotApplicableError("the target has one label, so there is nothing to choose")
        self.mass = np.stack([(joint.mass[self.reached] / joint.denominator).astype(float) for joint in tables])
        self.starts = [_logits(self.mass.sum(0))]

    def statistics(self, point: Floats) -> dict[Statistic, Floats]:
        scores, mass, points = self._scores(point), self.mass, self.mass.sum(2, keepdims=True)
        logs = scores - np.logaddexp.reduce(scores, axis=1, keepdims=True)
        chances = np.exp(logs)
        residuals, centred = points * chances - mass, mass - mass.mean(2, keepdims=True)
        bends = points * chances * (scores - (chances * scores).sum(1, keepdims=True))

        def rows(values: Floats, gradients: Floats) -> Floats:
            return np.column_stack([values.sum((1, 2)), gradients[:, :, 1:].reshape(len(mass), -1)])

        return {
            "risk": rows(-mass * logs, residuals),
            "slope": rows(residuals * scores, residuals + bends),
            "correlation": rows(centred * scores, centred),
        }

    def predictor(self, point: Floats) -> Predictor:
        scores = self._scores(point)
        chances = np.exp(scores - np.logaddexp.reduce(scores, axis=1, keepdims=True)).clip(_LEAST_CHANCE)
        acts = np.zeros((len(self.reached), 1 + chances.shape[1]), dtype=object)
        for position, law in zip(np.flatnonzero(self.reached), chances.tolist(), strict=True):
            numerators, _ = over_common_denominator([from_float(float(f"{chance:.7g}")) for chance in law])
            acts[position] = [numerators.sum(), *numerators]
        return Predictor.of(self.scope, np.arange(len(acts)), acts)

    def point_of(self, predictor: Predictor) -> Floats:
        acts: Array = predictor.acts_over(self.scope)[self.reached]
        return _logits((acts[:, 1:] / acts[:, :1]).astype(float))

    def _scores(self, point: Floats) -> Floats:
        return np.pad(point.reshape(self.mass.shape[1], -1), ((0, 0), (1, 0)))


def _logits(mass: Floats) -> Floats:
    logs = np.log(np.maximum(mass, mass.sum(1, keepdims=True) * _LEAST_CHANCE + 1e-300))
    return np.asarray(logs[:, 1:] - logs[:, :1]).reshape(-1)


class AffineScores(Scores):
    """The log-odds of the second class. They are trained by cross-entropy, whichever loss grades them."""

    def __init__(self, problem: ClassificationProblem, hints: Sequence[Any]) -> None:
        super().__init__(hints)
        self.inputs = problem.task.inputs
        self.domains = [RoughDomain(moments.table, _NODES) for moments in problem.training.listed]
        self.starts = [logistic_regression(self.domains, [1.0] * len(self.domains))]

    def statistics(self, point: Floats) -> dict[Statistic, Floats]:
        local = [domain.local(point) for domain in self.domains]
        signed = [-np.sum([share * mean for share, mean in domain.classes], axis=0) / 2 for domain in self.domains]
        return {
            "risk": np.array([[here.value, *here.gradient] for here in local]),
            "slope": np.array([[here.gradient @ point, *(here.gradient + here.hessian @ point)] for here in local]),
            "correlation": np.array([[mean @ point, *mean] for mean in signed]),
        }

    def predictor(self, point: Floats) -> AffinePredictor:
        kept = np.where(abs(point) > 1e-8 * abs(point).max(), point, 0).round(12)
        return AffinePredictor(self.inputs, objects(list(map(from_float, kept.tolist())))[:, np.newaxis])

    def point_of(self, predictor: AffinePredictor) -> Floats:
        return np.array(list(map(float, predictor.numbers(0))))
