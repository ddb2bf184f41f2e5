"""Equations among the symbols, used to remove some of them from a formula."""

from flint import fmpq_mpoly, fmpq_mpoly_ctx, fmpz_mpoly

from irm_symbolic.exact.functions import RationalFunction, Scalar, polynomial_ring, quotient
from irm_symbolic.exact.rationals import over_common_denominator
from irm_symbolic.symbols.signs import ZERO, Conjunction


class Substitution:
    """Each equation of the form c·x + (terms without x) = 0 is solved for x. `removed` counts them."""

    def __init__(self, conditions: Conjunction, symbols: int) -> None:
        self._ring, self._integers = fmpq_mpoly_ctx.get(("t", symbols)), polynomial_ring(symbols)
        self._images, self.removed = list(self._ring.gens()), 0
        for polynomial in (p for literal in conditions if literal.signs == ZERO for p in literal.polynomials):
            self._solve(self._composed(polynomial))

    def polynomial(self, polynomial: fmpz_mpoly) -> Scalar:
        terms = self._composed(polynomial).to_dict()
        numerators, denominator = over_common_denominator(list(terms.values()))
        top = self._integers.from_dict(dict(zip(terms, numerators, strict=True)))
        return quotient(top, self._integers.constant(denominator))

    def function(self, value: Scalar) -> Scalar:
        """Its denominator must not become zero."""
        if not isinstance(value, RationalFunction):
            return value
        return self.polynomial(value.numerator) / self.polynomial(value.denominator)

    def _composed(self, polynomial: fmpz_mpoly) -> fmpq_mpoly:
        return self._ring.from_dict(polynomial.to_dict()).compose(*self._images)

    def _solve(self, equation: fmpq_mpoly) -> None:
        gens = list(self._ring.gens())
        for axis in reversed(range(len(gens))):
            if (slope := equation.derivative(axis)) and slope.is_constant():
                gens[axis] -= equation / slope.leading_coefficient()
                self._images, self.removed = [image.compose(*gens) for image in self._images], self.removed + 1
                return
