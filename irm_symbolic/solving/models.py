"""What the search for worst domains and for the minimum (2) needs of a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic

from flint import fmpq

from irm_symbolic.exact.algebraic import Algebraic
from irm_symbolic.exact.boxes import Range, box_of, is_inside
from irm_symbolic.exact.rationals import Array
from irm_symbolic.exact.reals import Real
from irm_symbolic.exact.supremum import Peak
from irm_symbolic.model.findings import BoxDomain, F, ListedDomain, Member
from irm_symbolic.model.variables import Scope
from irm_symbolic.solving.games import Game
from irm_symbolic.solving.tables import Joint, PolynomialJoint
from irm_symbolic.symbols.traces import Symbolic
from irm_symbolic.symbols.values import as_real


class Source(ABC):
    """A listed domain."""

    name: str

    @property
    def member(self) -> Member:
        return ListedDomain(self.name)

    @abstractmethod
    def __getitem__(self, scope: Scope) -> Joint: ...


class ParameterBox:
    def __init__(self, ranges: Mapping[str, Range]) -> None:
        self.ranges, self.box = ranges, box_of(ranges.values())

    def member(self, peak: Peak) -> BoxDomain:
        coordinates: list[fmpq | Algebraic] = [peak.fixed.get(axis, x) for axis, x in enumerate(peak.point)]
        pairs = zip(self.ranges.items(), coordinates, strict=True)
        return BoxDomain(
            {name: as_real(t) if isinstance(t, Symbolic) else span.value(t) for (name, span), t in pairs},
            limit=not is_inside(peak.point, self.box),
            approximate=not peak.is_located,
        )


class BoxSource(ParameterBox, ABC):
    """The model on a box. Every risk is known to be convex in each of the `convex` coordinates."""

    convex: frozenset[int] = frozenset()

    @abstractmethod
    def joint(self, scope: Scope) -> PolynomialJoint: ...

    def escape(self, predictor: Any) -> Peak | None:
        """An open end towards which its risk grows without bound, if the tables do not show that."""
        return None


class Predictions(ABC, Generic[F]):
    """The predictors of a model, under a convex loss. A table is over the whole `scope` unless that is said."""

    scope: Scope = ()

    def scope_of(self, predictor: F) -> Scope:
        """The part of the scope that its risk depends on."""
        return self.scope

    @abstractmethod
    def risk(self, predictor: F, joint: Joint) -> Real:
        """For a table over the predictor's own scope."""

    def risk_in(self, predictor: F, domain: Source) -> Real:
        return self.risk(predictor, domain[self.scope_of(predictor)])

    def risk_on_whole(self, predictor: F, joint: Joint) -> Real:
        return self.risk(predictor, joint)

    def ceiling(self, predictor: F) -> fmpq | None:
        """A bound on its finite risks in all domains, if there is one."""
        return None

    @abstractmethod
    def residuals(self, predictor: F, table: Array) -> Array:
        """Minus the gradient of the risk, up to positive factors that do not depend on the table."""

    @abstractmethod
    def bayes(self, table: Array, filler: F | None = None) -> F:
        """A predictor of least risk, which follows the `filler` where the table leaves it free."""

    @abstractmethod
    def game(self, joints: Sequence[Joint]) -> Game: ...

    @abstractmethod
    def rounded(self, predictor: F, rounding: Callable[[fmpq], fmpq]) -> F | None:
        """The predictor with each of its numbers rounded, or None if they are too many."""

    @abstractmethod
    def shortened(self, predictor: F, denominator: int) -> F:
        """The predictor with its numbers rounded up to multiples of 1/denominator."""

    @abstractmethod
    def moved(self, predictor: F, direction: Array, shift: int) -> F:
        """After a step of about 2^−shift along a direction, which lowers a risk whose residuals agree with it."""
