"""Floating-point guesses at the least favourable mixture of some domains. Nothing here decides anything."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from irm_symbolic.budget import checkpoint
from irm_symbolic.discrete.joints import Joint
from irm_symbolic.discrete.losses import Loss, SquareLoss

Floats: TypeAlias = NDArray[np.float64]
_TINY = 1e-300
_NEWTON_STEPS = 25


class Game:
    """The Bayes risk of a mixture, which is concave in its weights λ. Its gradient is the domains' risks."""

    def __init__(self, loss: Loss, joints: Sequence[Joint]) -> None:
        self.mass = np.stack([(joint.mass / joint.denominator).astype(float) for joint in joints])
        self.positions = None
        if isinstance(loss, SquareLoss):
            centred = loss.outcomes.positions[0] - loss.outcomes.positions[0][0]
            self.positions = (centred / max(abs(centred).max(), 1)).astype(float)

    def risks(self, weights: Floats) -> Floats:
        """The risk in each domain of the mixture's Bayes predictor."""
        law = self._law(weights)[1]
        if self.positions is None:
            losses = -np.log(np.maximum(law, _TINY))
        else:
            means = law @ self.positions
            losses = (self.positions**2).sum(1) - 2 * means @ self.positions.T + (means**2).sum(1, keepdims=True)
        return np.tensordot(self.mass, losses, 2)

    def regret(self, weights: Floats) -> float:
        """How far the worst risk is above the mixture's. It is zero at the least favourable mixture."""
        risks = self.risks(weights)
        return float(risks.max() - weights @ risks)

    def least_favourable(self) -> Floats:
        """Follow the central path of a logarithmic barrier by Newton's method.

        The weights stay positive. That matters: on a point that only lightly weighted domains reach, their
        ratios alone set the prediction.
        """
        weights = np.full(len(self.mass), 1 / len(self.mass))
        with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
            for barrier in 10.0 ** -np.arange(2, 16):
                for _ in range(_NEWTON_STEPS):
                    checkpoint()
                    moved, gain = self._newton_step(weights, barrier)
                    if not (moved > 0).all():
                        return weights
                    weights = moved
                    if gain < barrier / 100:
                        break
        return weights

    def _law(self, weights: Floats) -> tuple[Floats, Floats]:
        mixture = np.tensordot(weights, self.mass, 1)
        return mixture, mixture / np.maximum(mixture.sum(1, keepdims=True), _TINY)

    def _curvature(self, weights: Floats) -> Floats:
        mixture, law = self._law(weights)
        residuals = self.mass - self.mass.sum(2, keepdims=True) * law
        if self.positions is not None:
            residuals, mixture = residuals @ self.positions, mixture.sum(1, keepdims=True) / 2
        scaled = (residuals / np.sqrt(np.maximum(mixture, _TINY))).reshape(len(weights), -1) * weights[:, np.newaxis]
        return np.asarray(scaled @ scaled.T)

    def _newton_step(self, weights: Floats, barrier: float) -> tuple[Floats, float]:
        """A step in relative terms, λ·(1 + u), halved until the objective still rises at its middle."""

        def slope(at: Floats) -> Floats:
            risks = self.risks(at)
            return np.asarray(weights * (risks - at @ risks + barrier / at))

        gradient, column = slope(weights), weights[:, np.newaxis]
        system = np.block(
            [[self._curvature(weights) + barrier * np.eye(len(weights)), column], [column.T, np.zeros((1, 1))]]
        )
        step = np.linalg.solve(system, np.append(gradient, 0))[:-1]
        length = min(1, 0.95 / max(-step.min(), _TINY))
        while length > 1e-6 and slope(weights * (1 + length * step / 2)) @ step < 0:
            length /= 2
        moved = weights * (1 + length * step)
        return moved / moved.sum(), float(gradient @ step)
