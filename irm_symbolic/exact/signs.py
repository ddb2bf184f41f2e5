"""Where on a box a polynomial is negative, or zero. Both raise `UndecidedError` rather than guess."""

import operator

from flint import fmpq, fmpz_mpoly

from irm_symbolic.exact import dense
from irm_symbolic.exact.bernstein import Patch, Search, subdivide, to_bernstein
from irm_symbolic.exact.boxes import Box, Point, centre, is_inside
from irm_symbolic.exact.functions import terms_of, value_at
from irm_symbolic.exact.smt import find_point

_STEPS = 60


def negative_point(polynomial: fmpz_mpoly, box: Box) -> Point | None:
    """A point of the box where the polynomial is negative, or None if there is none."""
    search = _least(polynomial, box)
    if search.best > 0:
        point, pull = search.point, fmpq(1, 2)
        while not is_inside(point, box) or value_at(polynomial, point) >= 0:  # Step in from an open end.
            point = tuple(x + (c - x) * pull for x, c in zip(search.point, centre(box), strict=True))
            pull /= 2
        return point
    if search.ceiling is not None and search.ceiling <= 0:
        return None
    return find_point(terms_of(polynomial, len(box)), operator.lt, box)


def zero_point(polynomial: fmpz_mpoly, box: Box) -> Point | None:
    """A zero of the polynomial in the box, rounded if it is irrational, or None if there is none."""
    search = _least(polynomial if value_at(polynomial, centre(box)) > 0 else -polynomial, box)
    if search.ceiling is not None and search.ceiling < 0:
        return None
    return find_point(terms_of(polynomial, len(box)), operator.eq, box)


def _least(polynomial: fmpz_mpoly, box: Box) -> Search:
    """A short search for the maximum of the negated polynomial, ended as soon as its sign is plain."""
    terms = terms_of(-polynomial, len(box))
    top = to_bernstein(dense.from_terms(terms, dense.shape_for(terms), fmpq(0)), box)
    root = Patch(top, dense.from_terms({}, top.shape, fmpq(1)), box)
    start = (-value_at(polynomial, centre(box)), centre(box))
    search = subdivide(root, start, 0, 0)
    return search if search.best > 0 or root.ceiling <= 0 else subdivide(root, start, 0, _STEPS)  # type: ignore[operator]
