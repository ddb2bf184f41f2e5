"""The parameters that have ranges. They are the variables of every rational function in a model."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from flint import fmpq, fmpz_mpoly

from irm_symbolic.exact.boxes import Point, Range, box_of, centre, uncharted
from irm_symbolic.exact.functions import RationalFunction, Scalar, terms_of, value_at
from irm_symbolic.exact.signs import negative_point, zero_point
from irm_symbolic.exact.sparse import charted
from irm_symbolic.exact.sums import Sum


@dataclass(frozen=True, eq=False)
class Coordinates:
    """First the symbols, which are the same in every domain, then the parameters that vary over the box of E."""

    symbols: Mapping[str, Range] = field(default_factory=dict)
    varied: Mapping[str, Range] = field(default_factory=dict)

    @cached_property
    def ranges(self) -> tuple[Range, ...]:
        return (*self.symbols.values(), *self.varied.values())

    def variable(self, axis: int) -> Scalar:
        span = self.ranges[axis]
        return span.interval.low if span.is_point else RationalFunction.variable(axis, len(self.ranges))

    def sign(self, denominator: fmpz_mpoly | int) -> int:
        """The sign of a polynomial that has no zero on the ranges."""
        return 1 if value_at(denominator, self._inside) > 0 else -1

    def negative_point(self, function: RationalFunction) -> Point | None:
        """Values at which a function without poles is negative, if there are any."""
        numerator = function.numerator * self.sign(function.denominator)
        point = negative_point(self._on_the_box(numerator), box_of(self.ranges))
        return point and uncharted(point, self.ranges)

    def zero_point(self, function: RationalFunction) -> Point | None:
        point = zero_point(self._on_the_box(function.numerator), box_of(self.ranges))
        return point and uncharted(point, self.ranges)

    def describe(self, point: Point, function: RationalFunction) -> str:
        """The values of the parameters that the function depends on."""
        entries = zip((*self.symbols, *self.varied), point, function.degrees, strict=True)
        return ", ".join(f"{name} = {_short(x)}" for name, x, degree in entries if degree)

    @cached_property
    def _inside(self) -> Point:
        return uncharted(centre(box_of(self.ranges)), self.ranges)

    def _on_the_box(self, polynomial: fmpz_mpoly) -> fmpz_mpoly:
        terms = terms_of(polynomial, len(self.ranges))
        for axis, span in enumerate(self.ranges):
            (terms,) = charted([terms], axis, span)
        return polynomial.context().from_dict(terms)


def _short(x: fmpq) -> str:
    return text if len(text := str(x)) < 20 else f"about {float(Sum(x)):.6g}"
