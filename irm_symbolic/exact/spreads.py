"""Whether a quotient of polynomials takes two values that are too far apart, on a box or beside it."""

from collections.abc import Sequence

from flint import fmpq, fmpz_mpoly

from irm_symbolic.exact.boxes import Box, Point
from irm_symbolic.exact.functions import polynomial_ring
from irm_symbolic.exact.rationals import over_common_denominator
from irm_symbolic.exact.signs import negative_point
from irm_symbolic.exact.sparse import Polynomial


def far_points(top: Polynomial, bottom: Polynomial, box: Box, others: Sequence[fmpq], most: fmpq) -> list[Point]:
    """Two points whose values differ by more than `most`, or one that is so far from some of the `others`, or none.

    The denominator is not negative. Where it is zero there is no value, and the numerator is zero too.
    """
    axes = len(box)
    above, below = _whole(top, bottom, 0, axes)
    for other, sign in ((max(others), 1), (min(others), -1)) if others else ():
        edge = other - most * sign
        if (lead := (above * edge.q - below * edge.p) * sign) and (point := negative_point(lead, box)):
            return [point]
    (above, below), (far_above, far_below) = (_whole(top, bottom, start, 2 * axes) for start in (0, axes))
    slack = below * far_below * most.p - (above * far_below - far_above * below) * most.q
    pair = negative_point(slack, (*box, *box)) if slack else None
    return [pair[:axes], pair[axes:]] if pair else []


def _whole(top: Polynomial, bottom: Polynomial, start: int, variables: int) -> tuple[fmpz_mpoly, fmpz_mpoly]:
    """Both over one denominator, in the variables from `start` on."""
    numbers = iter(over_common_denominator([fmpq(c) for part in (top, bottom) for c in part.values()])[0])
    above, below = (
        polynomial_ring(variables).from_dict(
            {((0,) * start + m + (0,) * variables)[:variables]: next(numbers) for m in part}
        )
        for part in (top, bottom)
    )
    return above, below
