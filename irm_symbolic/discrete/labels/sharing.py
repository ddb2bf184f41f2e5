"""`invariance: argmin` under zero-one loss: a cell is invariant if one label is most likely there in every domain."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from irm_symbolic.budget import checkpoint
from irm_symbolic.discrete.joints import summed
from irm_symbolic.discrete.losses import most_likely
from irm_symbolic.discrete.sets import DomainSet
from irm_symbolic.exact.rationals import Array
from irm_symbolic.model.findings import Member
from irm_symbolic.model.maps import FeatureMap, Projection
from irm_symbolic.model.variables import Flags, Indices, Scope


@dataclass(frozen=True)
class Membership:
    """Some cells, which may overlap, as pairs of a cell and a point of the scope."""

    scope: Scope
    cells: Indices
    points: Indices

    @staticmethod
    def of(feature: FeatureMap) -> "Membership":
        return Membership(feature.scope, feature.cells, np.arange(len(feature.cells)))

    @property
    def count(self) -> int:
        return int(self.cells.max()) + 1

    def summed(self, table: Array) -> Array:
        return summed(table[self.points], self.cells, self.count)


class LabelSet(DomainSet, ABC):
    @abstractmethod
    def shared_labels(self, cells: Membership) -> Flags:
        """For each cell and label, whether no domain has a likelier label there."""

    @abstractmethod
    def contenders(self, feature: FeatureMap, allowed: Flags) -> Iterator[Indices]:
        """Ways to give each cell one of its allowed labels. One of them has the highest o.o.d. risk of all."""

    def _dissenters(self, scope: Scope, cell: Flags) -> Iterator[tuple[Member, Array]]:
        """Domains that between them rule out every label that is not shared."""
        return self.probes(scope, cell)


class BestLabel(LabelSet, ABC):
    """It goes before a kind of domain set, and replaces its notion of invariance."""

    def varying_cell(self, feature: FeatureMap) -> int | None:
        varying = ~self.shared_labels(Membership.of(feature)).any(1)
        return int(varying.argmax()) if varying.any() else None

    def is_invariant(self, feature: FeatureMap) -> bool:
        checkpoint()
        is_separated = self.graph is not None and self.graph.separates(feature.variables)
        return is_separated or self.varying_cell(feature) is None

    def invariant_subsets(self, masks: Indices) -> Flags:
        return np.array([self.is_invariant(Projection(self.task.subset(mask))) for mask in masks.tolist()], dtype=bool)

    def _conflicting(self, scope: Scope, cell: Flags) -> list[tuple[Member, Array]]:
        """With three labels or more, any two domains may agree while all of them do not."""
        chosen, left = [], np.ones(len(self.task.outcomes), dtype=bool)
        for member, mass in self._dissenters(scope, cell):
            if (left & ~(best := most_likely(mass[np.newaxis])[0])).any():
                chosen.append((member, mass))
                left &= best
            if not left.any():
                break
        for position in reversed(range(len(chosen) - 1)):
            rest = chosen[:position] + chosen[position + 1 :]
            if not most_likely(np.stack([mass for _, mass in rest])).all(0).any():
                chosen = rest
        return chosen
