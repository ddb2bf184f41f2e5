"""Polynomials as dictionaries from monomials to coefficients, which may be numbers or whole tables."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from flint import fmpq

from irm_symbolic.budget import checkpoint
from irm_symbolic.exact.boxes import Range
from irm_symbolic.exact.functions import Monomial

Polynomial: TypeAlias = dict[Monomial, Any]


def collected(terms: Iterable[tuple[Monomial, Any]]) -> Polynomial:
    polynomial: Polynomial = {}
    for monomial, coefficient in terms:
        checkpoint()
        polynomial[monomial] = polynomial[monomial] + coefficient if monomial in polynomial else coefficient
    return polynomial


def degree(monomials: Iterable[Monomial], axis: int) -> int:
    return max((monomial[axis] for monomial in monomials), default=0)


def charted(polynomials: Sequence[Polynomial], axis: int, span: Range) -> list[Polynomial]:
    """The polynomials with one variable replaced by its chart, all times one function that is positive there."""
    if span.is_bounded:
        return list(polynomials)
    top, bottom = span.chart
    most = max(degree(polynomial, axis) for polynomial in polynomials)
    images = [(top**k * bottom ** (most - k)).numer().coeffs() for k in range(most + 1)]
    return [
        collected(
            (_with_power(monomial, axis, k), coefficient * int(factor))
            for monomial, coefficient in polynomial.items()
            for k, factor in enumerate(images[monomial[axis]])
            if factor
        )
        for polynomial in polynomials
    ]


def divided(polynomial: Polynomial, axis: int, root: fmpq) -> tuple[Polynomial, Polynomial]:
    """The quotient by t − root, and the remainder, which is the value at t = root.

    >>> divided({(2,): 1, (0,): -1}, 0, fmpq(1))
    ({(0,): 1, (1,): 1}, {(0,): 0})
    """
    terms = polynomial.items()
    quotient = ((_with_power(m, axis, k), c * root ** (m[axis] - 1 - k)) for m, c in terms for k in range(m[axis]))
    return collected(quotient), collected((_with_power(m, axis, 0), c * root ** m[axis]) for m, c in terms)


def _with_power(monomial: Monomial, axis: int, power: int) -> Monomial:
    return (*monomial[:axis], power, *monomial[axis + 1 :])
