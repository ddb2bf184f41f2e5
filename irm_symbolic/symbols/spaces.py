"""The ranges of the symbols: what can be asked about the sets that sign conditions cut out of them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from flint import fmpq, fmpz_mpoly

from irm_symbolic.exact.algebraic import Algebraic
from irm_symbolic.exact.boxes import Point, Range
from irm_symbolic.exact.functions import polynomial_ring, value_at
from irm_symbolic.exact.sums import Sum
from irm_symbolic.symbols.signs import ZERO, Conjunction, Literal, Spelling


@dataclass(frozen=True, eq=False)
class Sample:
    """A point of the ranges, and the exact sign of any polynomial there."""

    coordinates: tuple[Sum | Algebraic, ...]
    sign: Callable[[fmpz_mpoly], int]
    _truths: dict[Literal, bool] = field(default_factory=dict)

    @staticmethod
    def at(point: Point) -> "Sample":
        return Sample(tuple(map(Sum, point)), lambda polynomial: Sum(value_at(polynomial, point)).sign)

    def satisfies(self, literal: Literal) -> bool:
        if literal not in self._truths:
            self._truths[literal] = literal.holds(self.sign)
        return self._truths[literal]

    def meets(self, conditions: Conjunction) -> bool:
        return all(map(self.satisfies, reversed(conditions)))

    @property
    def rational(self) -> tuple[fmpq, ...] | None:
        point = tuple(x.constant for x in self.coordinates if isinstance(x, Sum))
        return point if len(point) == len(self.coordinates) else None


@dataclass(frozen=True, eq=False)
class Region:
    """A set of values of the symbols, as a formula."""

    names: tuple[str, ...]
    spelled: Callable[[Spelling], str]

    def text(self) -> str:
        return self.spelled(Spelling.for_sympy(self.names))

    def __repr__(self) -> str:
        return self.spelled(Spelling(self.names, is_for_people=True))


class Space(ABC):
    def __init__(self, ranges: Mapping[str, Range]) -> None:
        self.ranges, self.names = tuple(ranges.values()), tuple(ranges)
        self.ring = polynomial_ring(len(ranges))

    @abstractmethod
    def find(self, conditions: Conjunction) -> Sample | None:
        """A simple point that meets the conditions, or None if there is none. May raise `UndecidedError`."""

    @abstractmethod
    def constant_sign(self, polynomial: fmpz_mpoly) -> int | None:
        """1 or −1, if the polynomial is readily seen to have that sign on all the ranges."""

    @abstractmethod
    def region(self, inside: Sequence[Conjunction], outside: Sequence[Conjunction]) -> Region:
        """A short formula that holds on all of `inside` and on none of `outside`."""

    @abstractmethod
    def is_few_points(self, conditions: Conjunction, sample: Sample) -> bool:
        """True if the conditions are known to hold at the sample and at finitely many other points."""

    def pins(self, conditions: Conjunction, sample: Sample) -> Conjunction:
        """The equations of the sample, if it is rational and one of few points."""
        if not sample.rational or not self.is_few_points(conditions, sample):
            return ()
        return tuple(Literal.of([self.ring.gen(k) * x.q - x.p], ZERO) for k, x in enumerate(sample.rational))
