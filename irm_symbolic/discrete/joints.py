"""Tables of P(X_S, Y): a row for each point of a scope S, and a column for each outcome of Y."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from flint import fmpq

from irm_symbolic import limits
from irm_symbolic.discrete.elimination import marginal
from irm_symbolic.errors import Place
from irm_symbolic.exact.rationals import Array
from irm_symbolic.model.domains import Domain
from irm_symbolic.model.variables import Indices, Scope, size


@dataclass(frozen=True, eq=False)
class Joint:
    """Integer masses over a positive denominator."""

    mass: Array
    denominator: int


def pooled(joints: Sequence[Joint]) -> Joint:
    """The sum of the distributions, as the training risk is the sum of the risks."""
    denominator = math.lcm(*(joint.denominator for joint in joints))
    first, *others = (joint.mass * (denominator // joint.denominator) for joint in joints)
    return Joint(sum(others, first), denominator)


def summed(rows: Array, groups: Indices, count: int) -> Array:
    """Add up the rows by group. The group −1 is the last."""
    totals = np.zeros((count, rows.shape[1]), dtype=rows.dtype)
    if count == len(groups) and len(np.unique(groups % count)) == count:
        totals[groups] = rows
    else:
        np.add.at(totals, groups, rows)
    return totals


def law_of(mass: Array, labels: Sequence[str]) -> dict[str, fmpq]:
    total = mass.sum()
    return {label: fmpq(part, total) for label, part in zip(labels, mass, strict=True)}


class Marginals:
    """The tables of one domain. They are kept for reuse until they fill the limit on a table twice over."""

    def __init__(self, domain: Domain, target: Scope, place: Place) -> None:
        self.domain, self._target, self._place = domain, target, place
        self._kept: dict[Scope, Joint] = {}
        self._room = 2 * limits.TABLE_ENTRIES

    def __getitem__(self, scope: Scope) -> Joint:
        if scope in self._kept:
            return self._kept[scope]
        mass, denominator = marginal(self.domain, scope + self._target, self._place)
        joint = Joint(mass.reshape(size(scope), size(self._target)), denominator)
        if mass.size <= self._room:
            self._kept[scope], self._room = joint, self._room - mass.size
        return joint
