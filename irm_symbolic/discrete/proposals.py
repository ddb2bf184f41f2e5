"""The game of a finite model, in floating point. Nothing here decides anything."""

from collections.abc import Sequence

import numpy as np

from irm_symbolic.discrete.losses import Loss, SquareLoss
from irm_symbolic.solving.games import TINY, Floats, Game
from irm_symbolic.solving.tables import Joint


class FiniteGame(Game):
    def __init__(self, loss: Loss, joints: Sequence[Joint]) -> None:
        self.mass = np.stack([(joint.mass / joint.denominator).astype(float) for joint in joints])
        self.domains, self.positions = len(joints), None
        if isinstance(loss, SquareLoss):
            centred = loss.outcomes.positions[0] - loss.outcomes.positions[0][0]
            self.positions = (centred / max(abs(centred).max(), 1)).astype(float)

    def risks(self, weights: Floats) -> Floats:
        law = self._law(weights)[1]
        if self.positions is None:
            losses = -np.log(np.maximum(law, TINY))
        else:
            means = law @ self.positions
            losses = (self.positions**2).sum(1) - 2 * means @ self.positions.T + (means**2).sum(1, keepdims=True)
        return np.tensordot(self.mass, losses, 2)

    def _law(self, weights: Floats) -> tuple[Floats, Floats]:
        mixture = np.tensordot(weights, self.mass, 1)
        return mixture, mixture / np.maximum(mixture.sum(1, keepdims=True), TINY)

    def curvature(self, weights: Floats) -> Floats:
        mixture, law = self._law(weights)
        residuals = self.mass - self.mass.sum(2, keepdims=True) * law
        if self.positions is not None:
            residuals, mixture = residuals @ self.positions, mixture.sum(1, keepdims=True) / 2
        scaled = (residuals / np.sqrt(np.maximum(mixture, TINY))).reshape(len(weights), -1) * weights[:, np.newaxis]
        return np.asarray(scaled @ scaled.T)
