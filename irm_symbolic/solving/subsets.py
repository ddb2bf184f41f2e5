"""Projections on the subsets of the observed variables, all at once. A subset is a bit mask."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Protocol

import numpy as np

from irm_symbolic.model.findings import F, Invariances, M, MapSet, Minimiser, Minimisers
from irm_symbolic.model.variables import Flags, Indices
from irm_symbolic.solving.candidates import Candidates, Domains, TrainingDomains, listed


class Screening(Domains, Protocol):
    def invariant_subsets(self, masks: Indices) -> Flags:
        """Which of these subsets have an invariant projection."""


class ScreeningTraining(TrainingDomains, Screening, Protocol): ...


class SubsetClass(Candidates[M, F]):
    training: ScreeningTraining
    domains: Screening

    def __init__(self, training: ScreeningTraining, domains: Screening, variables: int, max_size: int | None) -> None:
        self.training, self.domains, self.variables = training, domains, variables
        self.max_size = variables if max_size is None else min(max_size, variables)

    @abstractmethod
    def _projection(self, mask: int) -> M: ...

    @abstractmethod
    def _determine(self, masks: Indices, predictor: F) -> Flags:
        """Which of these subsets of its map's variables still determine a predictor."""

    def _seen_through(self, predictor: F, feature: M) -> F:
        return predictor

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
        spurious, rejected = (self._projections(train[~true]), self._projections(self.masks[~self._in_training]))
        return self._explained(len(self.masks), self._map_set(train), self._map_set(train[true]), spurious, rejected)

    def invariant_in(self, domains: Screening) -> MapSet:
        return self._map_set(self.masks[domains.invariant_subsets(self.masks)])

    def minimisers(self) -> Minimisers[F] | None:
        """Risk only falls as a subset grows, and a larger tied subset has all the minimisers of a smaller one.

        So the maximal invariant subsets decide, and a smaller one ties iff it still determines their predictor.
        """
        train = self.masks[self._in_training]
        if not len(train):
            return None
        maximal = {self._projection(mask): mask for mask in self._maximal(train).tolist()}
        deciding, owners = self.training.best_of(list(maximal)), np.full(len(train), -1)
        for number, minimiser in enumerate(deciding):
            inside = np.flatnonzero(train & ~maximal[minimiser.map] == 0)  # type: ignore[index]
            owners[inside[self._determine(train[inside], minimiser.predictor)]] = number
        pairs = zip(self._projections(train[owners >= 0]), owners[owners >= 0], strict=True)
        tied = (Minimiser(feature, self._seen_through(deciding[k].predictor, feature)) for feature, k in pairs)
        return Minimisers(int((owners >= 0).sum()), listed(tied), tuple(deciding))

    def members(self) -> Iterator[M]:
        return self._projections(self.masks)

    def members_in_training(self) -> Iterator[M]:
        return self._projections(self.masks[self._in_training])

    def _projections(self, masks: Indices) -> Iterator[M]:
        return (self._projection(int(mask)) for mask in masks)

    def _map_set(self, masks: Indices) -> MapSet:
        return MapSet(len(masks), listed(self._projections(masks)))

    def _maximal(self, masks: Indices) -> Indices:
        above = np.zeros(1 << self.variables, dtype=np.int32)
        above[masks] = 1
        for bit in range(self.variables):  # Count each subset's supersets, itself included.
            halves = above.reshape(-1, 2, 1 << bit)
            halves[:, 0] += halves[:, 1]
        return np.asarray(masks[above[masks] == 1])
