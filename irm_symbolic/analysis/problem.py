"""The few questions that the analysis asks of a model, whatever its kind."""

from collections.abc import Mapping
from typing import Protocol

from irm_symbolic.discrete.problem import FiniteProblem
from irm_symbolic.exact.reals import Real
from irm_symbolic.model.findings import (
    Condition,
    Grade,
    Invariances,
    Minimiser,
    Minimisers,
    Minimum,
    Solution,
    WorstCase,
)
from irm_symbolic.model.predictors import Predictor
from irm_symbolic.model.scenario import LossName, Scenario


class Problem(Protocol):
    loss: LossName
    axes: tuple[str, ...]
    """What each number of a prediction stands for."""
    mean_axes: tuple[str, ...]
    """The coordinates of the mean of Y."""

    def prepare(self) -> None:
        """Raise `ScenarioError` now for any fault of the input that is still to be met."""

    @property
    def predictors(self) -> Mapping[str, Predictor]:
        """The scenario's own predictors."""

    def side_conditions(self) -> dict[str, Condition]:
        """Conditions (ii) to (v)."""

    def invariances(self) -> Invariances:
        """I_tr and I."""

    def bilevel(self) -> Minimisers | None:
        """The minimisers of (3), or None if I_tr is empty."""

    def erm(self) -> Minimisers:
        """The minimisers of the training risk."""

    def worst_case(self, predictor: Predictor) -> WorstCase:
        """The o.o.d. risk (1)."""

    def grade(self, predictor: Predictor) -> Grade:
        """The training risk, the risk in each listed domain, and the o.o.d. risk."""

    def minimum(self, rivals: list[Predictor]) -> Minimum:
        """The minimum (2), and whether each rival attains it."""

    def concrete(self, minimiser: Minimiser, above: Real) -> Solution:
        """The minimiser, with any free points that E reaches filled so that its o.o.d. risk is `above` that."""


def problem_for(scenario: Scenario) -> Problem:
    return FiniteProblem(scenario)
