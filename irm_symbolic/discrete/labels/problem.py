"""A finite scenario under zero-one loss."""

from functools import cached_property
from typing import cast

from irm_symbolic import limits
from irm_symbolic.discrete.candidates.subsets import Projections
from irm_symbolic.discrete.hulls import Hull
from irm_symbolic.discrete.labels.partitions import LabelPartitions
from irm_symbolic.discrete.labels.sets import (
    BestLabelHull,
    BestLabelStable,
    BestLabelTraining,
    LabelHull,
    LabelStable,
    LabelTraining,
)
from irm_symbolic.discrete.labels.sharing import LabelSet
from irm_symbolic.discrete.problem import FiniteProblem
from irm_symbolic.discrete.stable import StableSet
from irm_symbolic.model.findings import Minimisers
from irm_symbolic.model.predictors import Predictor
from irm_symbolic.model.scenario import AllMaps
from irm_symbolic.model.variables import size


class _Projections(Projections):
    def minimisers(self) -> Minimisers[Predictor] | None:
        """A subset can tie with a larger one without determining its labels, so each is fitted."""
        return self._best_of(list(self.members_in_training()))


class LabelProblem(FiniteProblem):
    partitions, projections = LabelPartitions, _Projections

    @cached_property
    def training(self) -> LabelTraining:
        kind = BestLabelTraining if self.task.notion == "argmin" else LabelTraining
        return kind(self.task, self.listed[: len(self.scenario.train)], lambda: cast("LabelSet", self.domains))

    @property
    def _sets(self) -> tuple[type[Hull], type[StableSet]]:
        return (BestLabelHull, BestLabelStable) if self.task.notion == "argmin" else (LabelHull, LabelStable)

    def _enforce_limits(self) -> None:
        if isinstance(spec := self.scenario.features, AllMaps):
            what = "under zero-one loss and `features: all`, X has {} points"
            fix = "Observe fewer variables, or use `subsets`, `maps` or `linear`."
            limits.enforce(size(self.family.observed), limits.LABELLED_POINTS, spec.place, what, fix)
        super()._enforce_limits()
