"""Proofs that a predictor is a minimiser on a box when its worst points are not rational, or not located."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice

import numpy as np
from flint import fmpq, fmpz_mat

from irm_symbolic.exact.algebraic import Algebraic
from irm_symbolic.exact.boxes import Point, centre, corners
from irm_symbolic.exact.convexity import Separated, zero_mixture
from irm_symbolic.exact.functions import Monomial, monomial_at
from irm_symbolic.exact.rationals import Array, over_common_denominator
from irm_symbolic.exact.reals import Bounds
from irm_symbolic.exact.smt import UndecidedError, has_zero_mixture
from irm_symbolic.exact.supremum import Peak
from irm_symbolic.model.findings import F
from irm_symbolic.solving.models import Source
from irm_symbolic.solving.sites import Sites

_CORNERS = 16
_PEAKS = 4


def is_bayes_wherever_the_peak_is(sites: Sites[F], predictor: F) -> bool:
    """Whether it is Bayes for one mixture over the idle parameters, identically in those not known exactly.

    That is the usual way of an invariant predictor, and makes the place of the peak irrelevant. If it is not
    known which of several peaks is the highest, it must hold at them all.
    """
    worst = sites.supremum(predictor)
    is_known = not isinstance(worst.value, Bounds)
    predictions = sites.predictions

    def holds(peak: Source | Peak) -> bool:
        if isinstance(peak, Source):
            return not predictions.residuals(predictor, peak[predictions.scope].mass).any()
        return _holds_identically(sites, _residuals(sites, predictor), peak)

    if is_known:
        irrational = (p for p in worst.peaks if isinstance(p, Peak) and p.irrational)
        return any(map(holds, islice(irrational, _PEAKS)))
    return all(map(holds, worst.peaks))


def is_bayes_at_algebraic_peaks(sites: Sites[F], predictor: F) -> bool:
    """Ask z3 for a mixture of its exactly known peaks, with real weights and real idle coordinates."""
    worst = sites.supremum(predictor)
    if not sites.parametric or isinstance(worst.value, Bounds):
        return False
    predictions, box = sites.predictions, sites.parametric.box
    pieces: list[tuple[dict[Monomial, Array], Mapping[int, fmpq | Algebraic]]] = []
    for peak in worst.peaks:
        if isinstance(peak, Source):
            residuals = predictions.residuals(predictor, peak[predictions.scope].mass)
            pieces.append(({(0,) * len(box): np.insert(residuals, 0, peak[predictions.scope].denominator)}, {}))
        elif peak.is_located and len(pieces) < len(sites.listed) + _PEAKS:
            pieces += [(_residuals(sites, predictor), peak.fixed)] * (2 if peak.idle else 1)
    if not pieces:
        return False
    echelon, _, rank = fmpz_mat([row[1:].tolist() for piece, _ in pieces for row in piece.values()]).rref()
    columns = [0, *(1 + next(k for k, entry in enumerate(row) if entry) for row in echelon.tolist()[:rank])]
    vectors = [([{m: row[k] for m, row in piece.items()} for k in columns], fixed) for piece, fixed in pieces]
    try:
        return has_zero_mixture(vectors, tuple(interval.closure() for interval in box))
    except UndecidedError:
        return False


def _residuals(sites: Sites[F], predictor: F) -> dict[Monomial, Array]:
    """For each monomial, its coefficient in the total mass and then in each residual."""
    assert sites.parametric
    predictions = sites.predictions
    joint = sites.parametric.joint(predictions.scope)
    tables = dict.fromkeys(joint.denominator, next(iter(joint.coefficients.values())) * 0) | joint.coefficients
    return {
        m: np.insert(predictions.residuals(predictor, t), 0, joint.denominator.get(m, 0)) for m, t in tables.items()
    }


def _holds_identically(sites: Sites[F], residuals: dict[Monomial, Array], peak: Peak) -> bool:
    """Each domain in the mixture must exist at the peak, so its total mass may not vanish there."""
    unknown, vectors = peak.irrational, []
    for point in _idle_settings(sites, peak):
        known = tuple(fmpq(1) if axis in unknown else x for axis, x in enumerate(point))
        weights, _ = over_common_denominator([monomial_at(monomial, known) for monomial in residuals])
        parts: dict[Monomial, Array] = defaultdict(lambda: np.zeros(1, dtype=object))
        for (monomial, row), weight in zip(residuals.items(), weights, strict=True):
            key = tuple(monomial[axis] for axis in unknown)
            parts[key] = parts[key] + weight * row
        if any(part[0] for part in parts.values()):
            vectors.append(np.concatenate([part[1:] for part in parts.values()]))
    return bool(vectors) and not isinstance(zero_mixture(np.stack(vectors)), Separated)


def _idle_settings(sites: Sites[F], peak: Peak) -> Iterator[Point]:
    assert sites.parametric
    idle = sorted(peak.idle)
    box = tuple(sites.parametric.box[axis] for axis in idle)
    for setting in dict.fromkeys([centre(box), *islice(corners(box), _CORNERS)]):
        chosen = dict(zip(idle, setting, strict=True))
        yield tuple(chosen.get(axis, x) for axis, x in enumerate(peak.point))
