"""A scenario as its file states it, before any probability is computed."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, TypeAlias

from flint import fmpq

from irm_symbolic.errors import Place
from irm_symbolic.exact.boxes import Range
from irm_symbolic.model.expressions import Expression

LossName: TypeAlias = Literal["square", "cross-entropy"]
Notion: TypeAlias = Literal["distribution", "mean"]


@dataclass(frozen=True)
class Probabilities:
    """A row of a table, in the order of the values. An entry of None is `rest`."""

    entries: tuple[Expression | None, ...]
    place: Place


Row: TypeAlias = Probabilities | Expression


def expressions_in(row: Row) -> tuple[Expression, ...]:
    return (row,) if isinstance(row, Expression) else tuple(filter(None, row.entries))


@dataclass(frozen=True, eq=False)
class Definition:
    """How one variable is drawn. A plain equation is a table with nothing `given` and only an `else` row."""

    variable: str
    place: Place
    values: tuple[str, ...] | None = None
    given: tuple[str, ...] = ()
    rows: Mapping[tuple[str, ...], Row] = field(default_factory=dict)
    otherwise: Row | None = None

    def all_rows(self) -> Iterator[Row]:
        return filter(None, (*self.rows.values(), self.otherwise))

    @cached_property
    def formulas(self) -> tuple[Expression, ...]:
        """Its expressions that name something."""
        return tuple(e for row in self.all_rows() for e in expressions_in(row) if e.names)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Its parents and its parameters."""
        return tuple(dict.fromkeys((*self.given, *(name for e in self.formulas for name in e.names))))

    @cached_property
    def lists_probabilities(self) -> bool:
        return any(isinstance(row, Probabilities) for row in self.all_rows())


@dataclass(frozen=True, eq=False)
class Changes:
    """A listed domain: the parameters that it sets, and the variables that it intervenes on."""

    name: str
    place: Place
    parameters: Mapping[str, Expression] = field(default_factory=dict)
    definitions: Mapping[str, Definition] = field(default_factory=dict)


@dataclass(frozen=True)
class Listed:
    """E is the listed domains."""


@dataclass(frozen=True)
class Stable:
    """E is equation (6): every distribution with the listed domains' kernel of Y given these variables."""

    variables: tuple[str, ...]
    place: Place


@dataclass(frozen=True)
class Vary:
    """E is the model at every point of a box, and the listed domains."""

    ranges: Mapping[str, Range]
    place: Place


@dataclass(frozen=True)
class Subsets:
    place: Place
    max_size: int | None = None


@dataclass(frozen=True)
class AllMaps:
    place: Place
    max_values: int | None = None


@dataclass(frozen=True)
class NamedMaps:
    place: Place
    maps: Mapping[str, tuple[Expression, ...]]


@dataclass(frozen=True)
class LinearGrid:
    place: Place
    grid: tuple[fmpq, ...]
    rank: int


DomainSet: TypeAlias = Listed | Stable | Vary
CandidateClass: TypeAlias = Subsets | AllMaps | NamedMaps | LinearGrid


@dataclass(frozen=True)
class Expectation:
    """One line of `expect`: a path into the JSON, and text or a list or mapping of such."""

    path: str
    value: object
    place: Place


@dataclass(frozen=True, eq=False, repr=False)
class Scenario:
    """A family of domains and the question asked about it. `places` has the place of each top-level key."""

    title: str
    source: str | None
    model: Mapping[str, Definition]
    target: tuple[str, ...]
    observed: tuple[str, ...]
    parameters: Mapping[str, Expression]
    train: tuple[Changes, ...]
    test: tuple[Changes, ...]
    domains: DomainSet
    features: CandidateClass
    loss: LossName | None
    invariance: Notion
    predictors: Mapping[str, Row]
    expect: tuple[Expectation, ...]
    notes: tuple[str, ...]
    places: Mapping[str, Place]

    def __repr__(self) -> str:
        return f"<Scenario {self.title!r}>"

    @property
    def listed(self) -> tuple[Changes, ...]:
        return self.train + self.test
