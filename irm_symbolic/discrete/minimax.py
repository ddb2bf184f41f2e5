"""The minimum (2) over listed domains and a box, by exchange.

For a convex loss, f is a minimiser iff it is a Bayes predictor of a mixture of its own worst domains, and the
Bayes risk of any mixture is a lower bound. The search keeps a finite pool of domains, solves the problem on
the pool, and adds the worst domain of that solution, until a predictor is proved to be a minimiser or the
bounds all but meet.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count

import numpy as np
from flint import fmpq

from irm_symbolic.budget import checkpoint
from irm_symbolic.discrete.joints import Joint, summed
from irm_symbolic.discrete.peaks import is_bayes_at_algebraic_peaks, is_bayes_wherever_the_peak_is
from irm_symbolic.discrete.proposals import Floats, Game
from irm_symbolic.discrete.sites import Site, Sites
from irm_symbolic.exact.convexity import Separated, zero_mixture
from irm_symbolic.exact.rationals import Array, from_float, over_common_denominator, simplest_between
from irm_symbolic.exact.reals import INFINITY, Bounds, Real, compare
from irm_symbolic.exact.sums import Sum
from irm_symbolic.model.findings import Minimum
from irm_symbolic.model.predictors import Predictor
from irm_symbolic.model.variables import Scope, lifted, size

_ROUNDS = 60
_CLOSE = fmpq(1, 10**11)
_TOLERANCES = (fmpq(1, 10**3), fmpq(1, 10**6), fmpq(1, 10**9), fmpq(1, 10**12))
_DECIMALS = 10**12
_ROUNDED_ENTRIES = 5_000
_DESCENTS_ON_A_BOX = 10


class Minimax:
    def __init__(self, sites: Sites, scope: Scope) -> None:
        self.sites, self.loss, self.scope = sites, sites.loss, scope
        self.pool: dict[Site, Joint] = {}
        self.pool |= self._joints(sites.first())
        self.best: Predictor | None = None
        self.proved: set[Predictor] = set()
        self.lower = Sum()
        self.mixture: dict[Site, fmpq] = {}

    def solve(self, rivals: Sequence[Predictor]) -> Minimum:
        if not (rivals and self._proves(rivals[0])):
            with self.sites.hurried():
                self._exchange(rivals[:1])
                self._shorten_best()
        beaten = {rival: self._is_beaten(rival) for rival in rivals}
        assert self.best
        risk = self._risk(self.best)
        if not self.proved:
            risk = Bounds(self.lower.bounds()[0], risk.bounds()[1])
        total = sum(self.mixture.values(), fmpq(0))
        mixture = tuple((self.sites.member(site), w / total) for site, w in self.mixture.items() if w)
        return Minimum(risk, self.best, mixture, beaten)

    def _risk(self, predictor: Predictor) -> Real:
        return self.sites.supremum(predictor).value

    def _joints(self, sites: Iterable[Site]) -> dict[Site, Joint]:
        """The tables of those that are not in the pool yet."""
        fresh = (site for site in dict.fromkeys(sites) if site not in self.pool)
        return {site: joint for site in fresh if (joint := self.sites.joint(site, self.scope))}

    def _offer(self, predictor: Predictor) -> None:
        """Keep it if it is the best so far, and put its worst domains in the pool."""
        self.pool |= self._joints(self.sites.near(self.sites.supremum(predictor)))
        if not self.proved and (self.best is None or _is_lower(self._risk(predictor), self._risk(self.best))):
            self.best = predictor

    def _mixture_for(self, predictor: Predictor) -> dict[Site, fmpq] | Separated | None:
        """A mixture of its worst domains in the pool that it is Bayes for, or a direction better in them all."""
        worst = self.sites.supremum(predictor)
        pool = self._joints(self.sites.at(worst)) | self.pool
        tight = {s: joint for s, joint in pool.items() if compare(self.sites.risk(predictor, s), worst.value) == 0}
        if worst.value is INFINITY or not tight:
            return None
        acts = predictor.acts_over(self.scope)
        weights = zero_mixture(np.stack([self.loss.residuals(acts, joint.mass) for joint in tight.values()]))
        if isinstance(weights, Separated):
            return weights
        return {site: w * joint.denominator for (site, joint), w in zip(tight.items(), weights, strict=True)}

    def _proves(self, predictor: Predictor) -> bool:
        """Try to prove it a minimiser."""
        if self._risk(predictor) is INFINITY:
            return False
        self._offer(predictor)
        mixture = self._mixture_for(predictor)
        if isinstance(mixture, dict):
            self._accept(predictor, mixture)
        elif is_bayes_wherever_the_peak_is(self.sites, predictor, self.scope):
            self._accept(predictor, {})
        return predictor in self.proved

    def _accept(self, predictor: Predictor, mixture: dict[Site, fmpq]) -> None:
        if not self.proved:
            self.best, self.mixture = predictor, mixture
        self.proved.add(predictor)

    def _exchange(self, hopefuls: Sequence[Predictor]) -> None:
        for round_number in count():
            pool = dict(self.pool)
            game = Game(self.loss, list(pool.values()))
            weights = game.least_favourable()
            if any(map(self._proves, self._simple_mixtures(pool, game, weights, None))):
                return
            predictor = self._raise_lower_bound(pool, weights)
            simple = [*self._simple_mixtures(pool, game, weights, predictor), *self._simple_acts(pool, predictor)]
            if any(map(self._proves, dict.fromkeys([*simple, *hopefuls[:round_number]]))):
                return
            self._offer(predictor)
            if len(self.pool) == len(pool) or self._is_settled(self._risk(self.best or predictor), round_number):
                return

    def _is_settled(self, upper: Real, round_number: int) -> bool:
        """More rounds are of no use once the lower bound is as close to the best risk as that is known."""
        if upper is INFINITY:
            return False
        low, high = upper.bounds()
        return round_number >= _ROUNDS or self.lower >= low - max(low * _CLOSE, (high - low) / 100)

    def _shorten_best(self) -> None:
        """A predictor that is only near a minimiser may as well have short decimals, if they cost next to nothing."""
        if self.proved or not self.best or self._risk(self.best) is INFINITY:
            return
        acts = -(-self.best.acts * _DECIMALS // self.best.acts[:, :1])  # Upwards, so that no probability is lost.
        padded = self.loss.normalised(np.concatenate([acts, 0 * acts[:1]]))
        short = Predictor.of(self.best.scope, self.best.choices, padded)
        if self._risk(short).bounds()[1] <= self._risk(self.best).bounds()[1] * (1 + _CLOSE):
            self.best = short

    def _bayes(self, pool: dict[Site, Joint], weights: Array) -> Array:
        """The masses of a mixture. The weights are integers, and multiply the numerators."""
        first, *others = (weight * joint.mass for weight, joint in zip(weights, pool.values(), strict=True) if weight)
        return np.asarray(sum(others, first))

    def _raise_lower_bound(self, pool: dict[Site, Joint], proposal: Floats) -> Predictor:
        """The Bayes predictor of a mixture close to the proposal, with every weight positive."""
        denominators = [joint.denominator for joint in pool.values()]
        scale = max(denominators) << 64
        weights = [int((from_float(w) * scale / d).ceil()) for w, d in zip(proposal, denominators, strict=True)]
        shares = [weight * denominator for weight, denominator in zip(weights, denominators, strict=True)]
        mass = self._bayes(pool, np.array(weights, dtype=object))
        predictor = self.loss.fit(self.scope, np.arange(len(mass)), mass)
        bound = self.loss.risk(predictor, Joint(self._over(predictor, mass), sum(shares)))
        if isinstance(bound, Sum) and bound.bounds()[0] >= self.lower.bounds()[0]:
            self.lower, self.mixture = bound, dict(zip(pool, map(fmpq, shares), strict=True))
        return predictor

    def _over(self, predictor: Predictor, mass: Array) -> Array:
        points = lifted(np.arange(size(predictor.scope)), predictor.scope, self.scope)
        return summed(mass, points, size(predictor.scope))

    def _simple_mixtures(
        self, pool: dict[Site, Joint], game: Game, proposal: Floats, filler: Predictor | None
    ) -> Iterator[Predictor]:
        """Bayes predictors of simple mixtures that look least favourable.

        Those that leave a point of the pool unreached need a `filler` there. They are made only with one, and
        the others only without.
        """
        roundings = (tuple(_simplest(from_float(w), tolerance) for w in proposal) for tolerance in _TOLERANCES)
        for rounded in dict.fromkeys(rounded for rounded in roundings if any(rounded)):
            guess = np.array([float(w) for w in rounded]) + 1e-13 * proposal
            if game.regret(guess / guess.sum()) < 1e-10:
                weights, _ = over_common_denominator(
                    [w / j.denominator for w, j in zip(rounded, pool.values(), strict=True)]
                )
                acts = self.loss.best_acts(self._bayes(pool, weights))
                if filler:
                    acts = np.where(acts[:, :1] == 0, filler.acts_over(self.scope), acts)
                yield Predictor.of(self.scope, np.arange(len(acts)), acts)

    def _simple_acts(self, pool: dict[Site, Joint], predictor: Predictor) -> Iterator[Predictor]:
        """Roundings of a predictor that do at least as well as it on the pool."""
        if predictor.acts.size > _ROUNDED_ENTRIES:
            return
        risks = [self.sites.risk(predictor, site) for site in pool]
        for tolerance in _TOLERANCES:
            rows = [[_simplest(fmpq(n, act[0]), tolerance) for n in act[1:]] for act in predictor.acts]
            acts = [[d, *numerators] for numerators, d in map(over_common_denominator, rows)]
            padded = self.loss.normalised(np.array([*acts, [0] * len(acts[0])], dtype=object))
            rounded = Predictor.of(predictor.scope, predictor.choices, padded)
            own = (self.sites.risk(rounded, site) for site in pool)
            if all(any(compare(risk, other) != 1 for other in risks) for risk in own):
                yield rounded

    def _is_beaten(self, rival: Predictor) -> bool | None:
        assert self.best
        order = compare(self._risk(rival), self._risk(self.best))
        if order == 1:
            return True
        if rival in self.proved or (self.proved and order == 0) or self._proves(rival):
            return False
        if self._descends(rival):
            return True
        if is_bayes_at_algebraic_peaks(self.sites, rival, self.scope):
            self._accept(rival, {})
            return False
        return None

    def _descends(self, predictor: Predictor) -> bool:
        """Follow the Farkas direction by ever shorter steps. Over listed domains alone this always succeeds."""
        proof = self._mixture_for(predictor)
        if not isinstance(proof, Separated):
            return False
        acts = predictor.acts_over(self.scope)
        direction = proof.direction.reshape(len(acts), -1) * acts[:, :1]
        for attempt in range(_DESCENTS_ON_A_BOX) if self.sites.parametric else count():
            checkpoint()
            moved = self.loss.moved(acts, direction, abs(direction).max() << 2**attempt)
            better = Predictor.of(self.scope, np.arange(len(acts)), moved)
            if compare(self._risk(better), self._risk(predictor)) == -1:
                self._offer(better)
                return True
        return False


def _is_lower(risk: Real, other: Real) -> bool:
    """Of two risks whose bounds overlap, the one with the lower ceiling counts as lower."""
    order = compare(risk, other)
    return risk.bounds()[1] < other.bounds()[1] if order is None else order == -1


def _simplest(value: fmpq, tolerance: fmpq) -> fmpq:
    return simplest_between(value - tolerance, value + tolerance)
