"""What every candidate class answers, and the class that is a plain list of maps."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import islice
from typing import Any, Generic, Protocol, TypeVar

from irm_symbolic import limits
from irm_symbolic.budget import checkpoint
from irm_symbolic.model.findings import (
    Conflict,
    F,
    Invariances,
    M,
    MapSet,
    Minimiser,
    Minimisers,
    Reason,
    Refuted,
    RegressionConflict,
)
from irm_symbolic.symbols.traces import Field

_Item = TypeVar("_Item")


class Domains(Protocol):
    field: Field

    def is_invariant(self, feature: Any) -> bool: ...

    def conflict(self, feature: Any) -> Conflict | RegressionConflict:
        """The witness against a map that is not invariant."""


class TrainingDomains(Domains, Protocol):
    def reason(self, feature: Any) -> Reason:
        """Why a map of I_tr is invariant."""

    def best_of(self, features: Sequence[Any]) -> list[Minimiser[Any]]:
        """The maps of least training risk, with all ties."""


def listed(items: Iterable[_Item]) -> tuple[_Item, ...]:
    return tuple(islice(items, limits.LISTED_MAPS))


class Candidates(ABC, Generic[M, F]):
    """The training domains are in E, so I is always a part of I_tr."""

    training: TrainingDomains
    domains: Domains

    @abstractmethod
    def invariances(self) -> Invariances: ...

    @abstractmethod
    def minimisers(self) -> Minimisers[F] | None:
        """The solutions of the bi-level problem (3), or None if I_tr is empty."""

    @abstractmethod
    def contains(self, projection: M) -> bool: ...

    @abstractmethod
    def members(self) -> Iterable[M] | None:
        """All the maps, or None if the class is that of every map."""

    def measurable(self, most: int) -> tuple[list[M], bool]:
        """The maps, and whether that is all of them. If there are more than `most`, only the simplest."""
        maps = list(islice(self.members() or (), most + 1))
        return maps[:most], 0 < len(maps) <= most

    @abstractmethod
    def members_in_training(self) -> Iterable[M]: ...

    def _explained(
        self, candidates: int | None, train: MapSet, true: MapSet, spurious: Iterable[M], rejected: Iterable[M]
    ) -> Invariances:
        spurious, rejected = listed(spurious), tuple(islice(rejected, limits.REJECTED_MAPS))
        with self.training.field.at_the_sample():
            return Invariances(
                candidates,
                train,
                true,
                tuple(map(self.training.reason, train.maps)),
                tuple(Refuted(feature, self.domains.conflict(feature)) for feature in spurious),
                tuple(Refuted(feature, self.training.conflict(feature)) for feature in rejected),
            )

    def _best_of(self, features: Sequence[M]) -> Minimisers[F] | None:
        if not features:
            return None
        tied = self.training.best_of(features)
        return Minimisers(len({id(minimiser.map) for minimiser in tied}), listed(tied), tuple(tied))


class ExplicitMaps(Candidates[M, F]):
    def __init__(self, training: TrainingDomains, domains: Domains, build: Callable[[], Sequence[M]]) -> None:
        self.training, self.domains, self._build = training, domains, build

    @cached_property
    def maps(self) -> Sequence[M]:
        return self._build()

    @cached_property
    def in_training(self) -> tuple[list[M], list[M]]:
        """I_tr, and the other maps."""
        return sorted_by_invariance(self.maps, self.training)

    def invariances(self) -> Invariances:
        train, rejected = self.in_training
        true, spurious = (train, []) if self.domains is self.training else sorted_by_invariance(train, self.domains)
        return self._explained(len(self.maps), _map_set(train), _map_set(true), spurious, rejected)

    def minimisers(self) -> Minimisers[F] | None:
        return self._best_of(self.in_training[0])

    def invariant_in(self, domains: Domains) -> MapSet:
        return _map_set(sorted_by_invariance(self.maps, domains)[0])

    def members(self) -> Sequence[M]:
        return self.maps

    def members_in_training(self) -> Sequence[M]:
        return self.in_training[0]

    def contains(self, projection: Any) -> bool:
        alike = (feature for feature in self.maps if feature.fineness == projection.fineness)
        return any(projection.factors_through(feature) for feature in alike)


def _map_set(maps: Sequence[M]) -> MapSet:
    return MapSet(len(maps), listed(maps))


def sorted_by_invariance(maps: Sequence[M], domains: Domains) -> tuple[list[M], list[M]]:
    invariant: list[M] = []
    others: list[M] = []
    for feature in maps:
        checkpoint()
        (invariant if domains.is_invariant(feature) else others).append(feature)
    return invariant, others
