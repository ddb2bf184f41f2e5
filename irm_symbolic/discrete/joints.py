"""Tables of P(X_S, Y): a row for each point of a scope S, and a column for each outcome of Y."""

from collections.abc import Sequence

import numpy as np

from irm_symbolic import limits
from irm_symbolic.discrete.elimination import marginal
from irm_symbolic.errors import Place
from irm_symbolic.exact.rationals import Array
from irm_symbolic.model.domains import Domain
from irm_symbolic.model.variables import Indices, Scope, size
from irm_symbolic.solving.models import Source
from irm_symbolic.solving.tables import Joint
from irm_symbolic.symbols.traces import Element, Field, ratio


def summed(rows: Array, groups: Indices, count: int) -> Array:
    """Add up the rows by group. The group −1 is the last."""
    totals = np.zeros((count, rows.shape[1]), dtype=rows.dtype)
    if count == len(groups) and len(np.unique(groups % count)) == count:
        totals[groups] = rows
    else:
        np.add.at(totals, groups, rows)
    return totals


def law_of(mass: Array, labels: Sequence[str]) -> dict[str, Element]:
    total = mass.sum()
    return {label: ratio(part, total) for label, part in zip(labels, mass, strict=True)}


class Marginals(Source):
    """The tables of one domain. They are kept for reuse until they fill the limit on a table twice over."""

    def __init__(self, domain: Domain, target: Scope, place: Place, field: Field) -> None:
        self.domain, self.name, self._target, self._place, self._field = domain, domain.name, target, place, field
        self._kept: dict[Scope, Joint] = {}
        self._room = 2 * limits.TABLE_ENTRIES

    def __getitem__(self, scope: Scope) -> Joint:
        if scope in self._kept:
            return self._kept[scope]
        mass, denominator = marginal(self.domain, scope + self._target, self._place)
        joint = Joint.of(mass.reshape(size(scope), size(self._target)), denominator, self._field)
        if mass.size <= self._room:
            self._kept[scope], self._room = joint, self._room - mass.size
        return joint
