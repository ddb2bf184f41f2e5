"""What every candidate class answers."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from itertools import islice
from typing import TypeVar

from irm_symbolic import limits
from irm_symbolic.discrete.sets import DomainSet
from irm_symbolic.discrete.training import Training
from irm_symbolic.model.findings import Invariances, MapSet, Minimisers, Refuted
from irm_symbolic.model.maps import FeatureMap, Projection

_Item = TypeVar("_Item")


def listed(items: Iterable[_Item]) -> tuple[_Item, ...]:
    return tuple(islice(items, limits.LISTED_MAPS))


class Candidates(ABC):
    """The training domains are in E, so I is always a part of I_tr."""

    def __init__(self, training: Training, domains: DomainSet) -> None:
        self.training, self.domains, self.task = training, domains, training.task

    @abstractmethod
    def invariances(self) -> Invariances: ...

    @abstractmethod
    def minimisers(self) -> Minimisers | None:
        """The solutions of the bi-level problem (3), or None if I_tr is empty."""

    @abstractmethod
    def contains(self, projection: Projection) -> bool: ...

    def _explained(
        self,
        candidates: int,
        train: MapSet,
        true: MapSet,
        spurious: Iterable[FeatureMap],
        rejected: Iterable[FeatureMap],
    ) -> Invariances:
        return Invariances(
            candidates,
            train,
            true,
            tuple(map(self.training.reason, train.maps)),
            tuple(Refuted(feature, self.domains.conflict(feature)) for feature in listed(spurious)),
            tuple(
                Refuted(feature, self.training.conflict(feature)) for feature in islice(rejected, limits.REJECTED_MAPS)
            ),
        )
