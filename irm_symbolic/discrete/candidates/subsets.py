"""Projections on subsets of the observed variables. A subset is a bit mask."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from irm_symbolic.discrete.sets import DomainSet
from irm_symbolic.discrete.training import Training
from irm_symbolic.model.findings import Invariances, MapSet, Minimiser, Minimisers
from irm_symbolic.model.maps import FeatureMap, Projection
from irm_symbolic.model.predictors import Predictor
from irm_symbolic.model.variables import Flags, Indices
from irm_symbolic.solving.candidates import Candidates, listed


class Projections(Candidates[FeatureMap, Predictor]):
    training: Training
    domains: DomainSet

    def __init__(self, training: Training, domains: DomainSet, max_size: int | None) -> None:
        self.training, self.domains, self.task = training, domains, training.task
        self.variables = len(self.task.family.observed)
        self.max_size = self.variables if max_size is None else min(max_size, self.variables)

    @cached_property
    def masks(self) -> Indices:
        """Small subsets first, and in dictionary order within a size."""
        masks = np.arange(1 << self.variables).reshape([2] * self.variables).transpose().reshape(-1)[::-1]
        masks = masks[np.bitwise_count(masks) <= self.max_size]
        return np.asarray(masks[np.argsort(np.bitwise_count(masks), kind="stable")])

    @cached_property
    def _in_training(self) -> Flags:
        return self.training.invariant_subsets(self.masks)

    def invariances(self) -> Invariances:
        train = self.masks[self._in_training]
        true = np.ones(len(train), bool) if self.domains is self.training else self.domains.invariant_subsets(train)
        sets = (MapSet(len(masks), listed(self._projections(masks))) for masks in (train, train[true]))
        spurious, rejected = (self._projections(train[~true]), self._projections(self.masks[~self._in_training]))
        return self._explained(len(self.masks), next(sets), next(sets), spurious, rejected)

    def minimisers(self) -> Minimisers[Predictor] | None:
        """Risk only falls as a subset grows, and a larger tied subset has all the minimisers of a smaller one.

        So the maximal invariant subsets decide, and a smaller one ties iff it still determines their predictor.
        """
        train = self.masks[self._in_training]
        if not len(train):
            return None
        deciding = self.training.best_of(list(self._projections(self._maximal(train))))
        owners = np.full(len(train), -1)
        for number, minimiser in enumerate(deciding):
            predictor = minimiser.predictor
            determining = [self.task.mask(scope) for scope in predictor.determining_scopes()]
            assert isinstance(minimiser.map, Projection)
            inside = train & ~self.task.mask(minimiser.map.scope) == 0
            owners[inside & np.isin(train & self.task.mask(predictor.scope), determining)] = number
        pairs = zip(self._projections(train[owners >= 0]), owners[owners >= 0], strict=True)
        tied = (Minimiser(feature, deciding[owner].predictor.seen_through(feature.scope)) for feature, owner in pairs)
        return Minimisers(int((owners >= 0).sum()), listed(tied), tuple(deciding))

    def contains(self, projection: FeatureMap) -> bool:
        return sum(len(variable) > 1 for variable in projection.scope) <= self.max_size

    def members(self) -> Iterator[Projection]:
        return self._projections(self.masks)

    def members_in_training(self) -> Iterator[Projection]:
        return self._projections(self.masks[self._in_training])

    def _projections(self, masks: Indices) -> Iterator[Projection]:
        return (Projection(self.task.subset(int(mask))) for mask in masks)

    def _maximal(self, masks: Indices) -> Indices:
        above = np.zeros(1 << self.variables, dtype=np.int32)
        above[masks] = 1
        for bit in range(self.variables):  # Count each subset's supersets, itself included.
            halves = above.reshape(-1, 2, 1 << bit)
            halves[:, 0] += halves[:, 1]
        return np.asarray(masks[above[masks] == 1])
