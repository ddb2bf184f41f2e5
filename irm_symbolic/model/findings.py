"""What is found about a scenario: witnesses, risks and solutions. The reports print these and add nothing."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

from flint import fmpq

from irm_symbolic.exact.reals import Real
from irm_symbolic.exact.supremum import Supremum
from irm_symbolic.model.graphs import OpenPath
from irm_symbolic.model.maps import FeatureMap
from irm_symbolic.model.predictors import Predictor
from irm_symbolic.model.variables import Assignment


@dataclass(frozen=True)
class ListedDomain:
    name: str


@dataclass(frozen=True)
class BoxDomain:
    """The model at a point of the box. A `limit` is on an open end, so domains of E only approach it.

    An `approximate` point is the best that a search met, where the worst one is not known exactly.
    """

    parameters: Mapping[str, Real]
    limit: bool = False
    approximate: bool = False


@dataclass(frozen=True)
class ExtremeDomain:
    """A domain of (6): X₁ is fixed, Y is drawn from k(· | x₁), and X₂ is then set by the label drawn."""

    stable: Assignment
    others: Mapping[str, Assignment]


Member: TypeAlias = ListedDomain | BoxDomain | ExtremeDomain
WorstCase: TypeAlias = Supremum[Member]


@dataclass(frozen=True)
class Conflict:
    """The proof that a map is not invariant: one cell, and two domains with different laws of Y on it."""

    cell: Assignment
    domains: tuple[Member, Member]
    laws: tuple[Mapping[str, fmpq], Mapping[str, fmpq]]
    means: tuple[tuple[fmpq, ...], tuple[fmpq, ...]]
    path: OpenPath | None = None


@dataclass(frozen=True)
class Refuted:
    map: FeatureMap
    witness: Conflict


Reason: TypeAlias = Literal["d-separation", "disjoint-supports", "cancellation", "arithmetic"]


@dataclass(frozen=True)
class MapSet:
    """The first maps of a set. `count` is None if the set was too large to count."""

    count: int | None
    maps: tuple[FeatureMap, ...]


@dataclass(frozen=True)
class Invariances:
    """I_tr and I. `reasons` says why each listed map of I_tr is there; `rejected` are candidates outside it."""

    candidates: int
    train: MapSet
    all: MapSet
    reasons: tuple[Reason, ...]
    spurious: tuple[Refuted, ...]
    rejected: tuple[Refuted, ...]

    @property
    def equal(self) -> bool:
        return not self.spurious


@dataclass(frozen=True)
class Minimiser:
    """A map with its best w. Where `predictor` is free, this stands for every way to complete it."""

    map: FeatureMap
    predictor: Predictor


@dataclass(frozen=True)
class Minimisers:
    """The ties of a training problem: the first of them, and enough to give every tied predictor."""

    count: int | None
    listed: tuple[Minimiser, ...]
    deciding: tuple[Minimiser, ...]


@dataclass(frozen=True)
class Solution(Minimiser):
    """A minimiser with its o.o.d. risk. `filled` is a free point that E reaches, and the act chosen for it."""

    worst: WorstCase
    filled: tuple[Assignment, tuple[fmpq, ...]] | None = None


@dataclass(frozen=True)
class Grade:
    """A predictor's risks. Each is the supremum over the ways to complete it, if it is free somewhere."""

    predictor: Predictor
    train_risk: Real
    risks: Mapping[str, Real]
    worst: WorstCase


@dataclass(frozen=True)
class Minimum:
    """The minimum (2) and the best predictor found, which attains it if `risk` is exact.

    The Bayes risk of `mixture` is the lower bound. `beaten` says, of each predictor that was put up against
    the minimum, whether its o.o.d. risk is proved to be higher (True), proved equal (False) or neither.
    """

    risk: Real
    predictor: Predictor
    mixture: tuple[tuple[Member, fmpq], ...]
    beaten: Mapping[Predictor, bool | None]


@dataclass(frozen=True)
class Condition:
    """One of the paper's conditions. A "no" has a witness, and a None says why it is neither."""

    holds: bool | None
    why: Literal["not-applicable", "undecided"] | None = None
    witness: Refuted | FeatureMap | Assignment | None = None


@dataclass(frozen=True)
class ConditionalRow:
    """One value of Φ(X) in one domain. The law of Y is None, that is undefined, where the mass is zero."""

    given: Assignment
    mass: fmpq
    law: Mapping[str, fmpq] | None
