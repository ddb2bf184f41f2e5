"""Single domains of a hull, listed or at a point of its box, and the worst of them for a predictor."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import TypeAlias

from irm_symbolic.discrete.joints import Joint, Marginals
from irm_symbolic.discrete.losses import Loss
from irm_symbolic.discrete.parametric import Parametric
from irm_symbolic.exact.boxes import Point, centre, corners
from irm_symbolic.exact.rationals import simplest_between
from irm_symbolic.exact.reals import Bounds, Real
from irm_symbolic.exact.supremum import QUICK, THOROUGH, Peak, Supremum, largest
from irm_symbolic.model.findings import ListedDomain, Member
from irm_symbolic.model.predictors import Predictor
from irm_symbolic.model.variables import Scope

Site: TypeAlias = Marginals | Point
"""A listed domain, or a rational point of the closed box."""

_CORNERS = 16
_PEAKS = 4


class Sites:
    def __init__(self, loss: Loss, listed: Sequence[Marginals], parametric: Parametric | None) -> None:
        self.loss, self.listed, self.parametric = loss, listed, parametric
        self._suprema: dict[Predictor, Supremum[Marginals | Peak]] = {}
        self._effort = THOROUGH

    def joint(self, site: Site, scope: Scope) -> Joint | None:
        if isinstance(site, Marginals):
            return site[scope]
        assert self.parametric
        return self.parametric.joint(scope).at(site)

    def risk(self, predictor: Predictor, site: Site) -> Real:
        joint = self.joint(site, predictor.scope)
        assert joint
        return self.loss.risk(predictor, joint)

    def member(self, site: Site | Peak) -> Member:
        if isinstance(site, Marginals):
            return ListedDomain(site.domain.name)
        assert self.parametric
        return self.parametric.member(site if isinstance(site, Peak) else Peak(site, dict(enumerate(site))))

    @contextmanager
    def hurried(self) -> Iterator[None]:
        """Settle for looser bounds inside, and forget them afterwards."""
        known, self._effort = set(self._suprema), QUICK
        try:
            yield
        finally:
            self._effort = THOROUGH
            self._suprema = {f: s for f, s in self._suprema.items() if f in known or not isinstance(s.value, Bounds)}

    def supremum(self, predictor: Predictor) -> Supremum[Marginals | Peak]:
        if predictor not in self._suprema:
            parts: list[Supremum[Marginals | Peak]] = [
                Supremum(self.risk(predictor, site), True, (site,)) for site in self.listed
            ]
            if self.parametric:
                parts.append(self.parametric.supremum(predictor, self.loss, self._effort))
            self._suprema[predictor] = largest(parts)
        return self._suprema[predictor]

    def first(self) -> Iterator[Site]:
        """Where a search for the least favourable mixture starts."""
        yield from self.listed
        if self.parametric:
            box = self.parametric.box
            yield tuple(interval.simple_point for interval in box)
            yield centre(box)
            yield from islice(corners(box), _CORNERS)

    def near(self, worst: Supremum[Marginals | Peak]) -> Iterator[Point]:
        """Simple points close to the worst ones. Taking the exact points would double their digits each round."""
        for peak in islice((peak for peak in worst.peaks if isinstance(peak, Peak)), _PEAKS):
            yield from (self._rounded(peak.point, digits) for digits in (9, 2))

    def at(self, worst: Supremum[Marginals | Peak]) -> Iterator[Point]:
        """The worst points in the box that are rational."""
        return islice((p.point for p in worst.peaks if isinstance(p, Peak) and not p.irrational), _CORNERS)

    def _rounded(self, point: Point, digits: int) -> Point:
        assert self.parametric
        reach = ((i.high - i.low) / 10**digits for i in self.parametric.box)
        return tuple(
            x if x in (i.low, i.high) else simplest_between(max(x - r, i.low), min(x + r, i.high))
            for x, i, r in zip(point, self.parametric.box, reach, strict=True)
        )
