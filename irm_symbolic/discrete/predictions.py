"""The predictors of a finite model, as the search for the minimum (2) sees them."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
from flint import fmpq

from irm_symbolic.discrete.estimates import LargePredictor
from irm_symbolic.discrete.joints import Marginals, summed
from irm_symbolic.discrete.losses import Loss
from irm_symbolic.discrete.proposals import game_of
from irm_symbolic.exact.rationals import Array, over_common_denominator
from irm_symbolic.exact.reals import Real
from irm_symbolic.model.predictors import Predictor
from irm_symbolic.model.variables import Scope, lifted, size
from irm_symbolic.solving.games import Game
from irm_symbolic.solving.models import Predictions, Source
from irm_symbolic.solving.tables import Joint

_ROUNDED_ENTRIES = 600


class FinitePredictions(Predictions[Predictor]):
    def __init__(self, loss: Loss, scope: Scope) -> None:
        self.loss, self.scope = loss, scope
        self._acts = lru_cache(maxsize=1)(lambda predictor: predictor.acts_over(scope))

    def scope_of(self, predictor: Predictor) -> Scope:
        return predictor.scope

    def risk(self, predictor: Predictor, joint: Joint) -> Real:
        return self.loss.risk(predictor, joint)

    def risk_in(self, predictor: Predictor, domain: Source) -> Real:
        if isinstance(predictor, LargePredictor) and isinstance(domain, Marginals):
            return predictor.risk_in(domain)
        return super().risk_in(predictor, domain)

    def risk_on_whole(self, predictor: Predictor, joint: Joint) -> Real:
        points = lifted(np.arange(size(predictor.scope)), predictor.scope, self.scope)
        return self.risk(predictor, Joint(summed(joint.mass, points, size(predictor.scope)), joint.denominator))

    def ceiling(self, predictor: Predictor) -> fmpq | None:
        return self.loss.table(predictor).ceiling()

    def residuals(self, predictor: Predictor, table: Array) -> Array:
        return self.loss.residuals(self._acts(predictor), table)

    def bayes(self, table: Array, filler: Predictor | None = None) -> Predictor:
        acts = self.loss.best_acts(table)
        if filler:
            acts = np.where(acts[:, :1] == 0, filler.acts_over(self.scope), acts)
        return Predictor.of(self.scope, np.arange(len(acts)), acts)

    def game(self, joints: Sequence[Joint]) -> Game:
        return game_of(self.loss, np.stack([(joint.mass.T / joint.denominator).astype(float) for joint in joints]))

    def rounded(self, predictor: Predictor, rounding: Callable[[fmpq], fmpq]) -> Predictor | None:
        if predictor.acts.size > _ROUNDED_ENTRIES:
            return None
        rows = (over_common_denominator([rounding(fmpq(n, act[0])) for n in act[1:]]) for act in predictor.acts)
        return self._with_acts(predictor, np.array([[d, *numerators] for numerators, d in rows], dtype=object))

    def shortened(self, predictor: Predictor, denominator: int) -> Predictor:
        return self._with_acts(predictor, -(-predictor.acts * denominator // predictor.acts[:, :1]))

    def moved(self, predictor: Predictor, direction: Array, shift: int) -> Predictor:
        acts = self._acts(predictor)
        direction = direction.reshape(len(acts), -1) * acts[:, :1]
        moved = self.loss.moved(acts, direction, abs(direction).max() << shift)
        return Predictor.of(self.scope, np.arange(len(acts)), moved)

    def _with_acts(self, predictor: Predictor, acts: Array) -> Predictor:
        padded = self.loss.normalised(np.concatenate([acts, 0 * acts[:1]]))
        return Predictor.of(predictor.scope, predictor.choices, padded)
