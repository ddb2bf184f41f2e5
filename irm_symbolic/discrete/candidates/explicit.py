"""A class that is a plain list of maps: the named ones, or the matrices on a grid."""

from collections.abc import Callable, Sequence
from functools import cached_property

from irm_symbolic.budget import checkpoint
from irm_symbolic.discrete.candidates.base import Candidates, listed
from irm_symbolic.discrete.sets import DomainSet
from irm_symbolic.discrete.training import Training
from irm_symbolic.model.findings import Invariances, MapSet, Minimisers
from irm_symbolic.model.maps import FeatureMap, Projection


class ExplicitMaps(Candidates):
    def __init__(self, training: Training, domains: DomainSet, build: Callable[[], Sequence[FeatureMap]]) -> None:
        super().__init__(training, domains)
        self._build = build

    @cached_property
    def maps(self) -> Sequence[FeatureMap]:
        return self._build()

    @cached_property
    def _in_training(self) -> tuple[list[FeatureMap], list[FeatureMap]]:
        return _sorted_by_invariance(self.maps, self.training)

    def invariances(self) -> Invariances:
        train, rejected = self._in_training
        true, spurious = _sorted_by_invariance(train, self.domains)
        sets = MapSet(len(train), listed(train)), MapSet(len(true), listed(true))
        return self._explained(len(self.maps), *sets, spurious, rejected)

    def minimisers(self) -> Minimisers | None:
        if not self._in_training[0]:
            return None
        tied = self.training.best_of(self._in_training[0])
        return Minimisers(len(tied), listed(tied), tuple(tied))

    def contains(self, projection: Projection) -> bool:
        return any(feature.is_equivalent(projection) for feature in self.maps)


def _sorted_by_invariance(maps: Sequence[FeatureMap], domains: DomainSet) -> tuple[list[FeatureMap], list[FeatureMap]]:
    invariant: list[FeatureMap] = []
    others: list[FeatureMap] = []
    for feature in maps:
        checkpoint()
        (invariant if domains.varying_cell(feature) is None else others).append(feature)
    return invariant, others
