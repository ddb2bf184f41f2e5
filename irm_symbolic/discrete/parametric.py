"""The model over a parameter box: its tables are polynomials, held as one integer table for each monomial."""

from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from math import prod

import numpy as np
from flint import fmpq

from irm_symbolic import limits
from irm_symbolic.budget import checkpoint
from irm_symbolic.discrete.elimination import marginal, relevant_mechanisms
from irm_symbolic.discrete.joints import Joint
from irm_symbolic.discrete.losses import Loss
from irm_symbolic.errors import Place
from irm_symbolic.exact import dense
from irm_symbolic.exact.algebraic import Algebraic
from irm_symbolic.exact.boxes import Point, is_inside, sample_points
from irm_symbolic.exact.functions import Monomial, monomial_at, terms_of
from irm_symbolic.exact.rationals import Array, over_common_denominator
from irm_symbolic.exact.reals import INFINITY
from irm_symbolic.exact.sums import Sum
from irm_symbolic.exact.supremum import Peak, Quotient, Supremum, supremum
from irm_symbolic.model.domains import ParametricDomain
from irm_symbolic.model.findings import BoxDomain
from irm_symbolic.model.predictors import Predictor
from irm_symbolic.model.variables import Scope, size


@dataclass(frozen=True, eq=False)
class PolynomialJoint:
    coefficients: dict[Monomial, Array]
    denominator: dict[Monomial, int]

    def at(self, point: Point) -> Joint | None:
        """The distribution at a point of the closed box. None where the model has no single limit."""
        checkpoint()
        below = sum((c * monomial_at(monomial, point) for monomial, c in self.denominator.items()), fmpq(0))
        if not below:
            return None
        weights, denominator = over_common_denominator([monomial_at(m, point) / below for m in self.coefficients])
        first, *others = (w * table for w, table in zip(weights, self.coefficients.values(), strict=True) if w)
        return Joint(sum(others, first), denominator)


class Parametric:
    def __init__(self, domain: ParametricDomain, observed: Scope, target: Scope, place: Place) -> None:
        self.domain, self.box, self._target, self._place = domain, domain.box, target, place
        self._enforce_limits(observed + target)
        self.joint = lru_cache(maxsize=16)(self._joint)

    def _enforce_limits(self, scope: Scope) -> None:
        """Bound the degrees and the number of monomials from the mechanisms, before any is multiplied."""
        variables, degrees, monomials = len(self.box), np.zeros(len(self.box), dtype=int), 1
        for mechanism in relevant_mechanisms(self.domain, scope):
            own = {m for entry in (mechanism.denominator, *mechanism.weights.flat) for m in terms_of(entry, variables)}
            degrees, monomials = degrees + np.max(list(own), axis=0), monomials * len(own)
        grid = prod(int(degree) + 1 for degree in degrees)
        fix = "Vary fewer parameters, or observe fewer variables."
        limits.enforce(
            int(degrees.max()), limits.DEGREE, self._place, "the model has degree {} in a varied parameter", fix
        )
        limits.enforce(grid, limits.BOX_COEFFICIENTS, self._place, "a risk on this box has {} coefficients", fix)
        entries = min(grid, monomials) * size(scope)
        limits.enforce(
            entries, limits.BOX_ENTRIES, self._place, "the table of (X, Y) on this box has {} coefficients", fix
        )

    def _joint(self, scope: Scope) -> PolynomialJoint:
        mass, denominator = marginal(self.domain, scope + self._target, self._place)
        tables: dict[Monomial, Array] = defaultdict(lambda: np.zeros(mass.size, dtype=object))
        for index, entry in enumerate(mass.flat):
            checkpoint()
            for monomial, coefficient in terms_of(entry, len(self.box)).items():
                tables[monomial][index] = coefficient
        coefficients = {monomial: table.reshape(size(scope), -1) for monomial, table in tables.items()}
        return PolynomialJoint(coefficients, terms_of(denominator, len(self.box)))

    def supremum(self, predictor: Predictor, loss: Loss, effort: int) -> Supremum[Peak]:
        joint = self.joint(predictor.scope)
        risks = {monomial: loss.risk(predictor, Joint(table, 1)) for monomial, table in joint.coefficients.items()}
        if any(risk is INFINITY for risk in risks.values()):
            inside = ((point, joint.at(point)) for point in sample_points(self.box))
            point = next(point for point, at in inside if at and loss.risk(predictor, at) is INFINITY)
            return Supremum(INFINITY, True, (Peak(point, dict(enumerate(point))),))
        shape = dense.shape_for(risks, joint.denominator)
        top, bottom = (dense.from_terms(risks, shape, Sum()), dense.from_terms(joint.denominator, shape, fmpq(0)))
        return supremum(Quotient(top, bottom, self.box, loss.table(predictor).ceiling(), effort))

    def member(self, peak: Peak) -> BoxDomain:
        coordinates: list[fmpq | Algebraic] = [peak.fixed.get(axis, x) for axis, x in enumerate(peak.point)]
        pairs = zip(self.domain.ranges.items(), coordinates, strict=True)
        return BoxDomain(
            {name: span.value(t) for (name, span), t in pairs},
            limit=not is_inside(peak.point, self.box),
            approximate=not peak.is_located,
        )
