"""Linear maps and affine predictors of real variables. A vector of weights starts with that of the constant 1."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from flint import fmpq

from irm_symbolic.exact.rationals import Array
from irm_symbolic.exact.reals import Bounds, Real
from irm_symbolic.symbols.elements import all_zero, plainly_zero
from irm_symbolic.symbols.matrices import basis, identity, product, rank, zeros
from irm_symbolic.symbols.traces import Element
from irm_symbolic.symbols.values import as_real, weighted_logarithms


@dataclass(frozen=True, eq=False, repr=False)
class AffineMap:
    """Φ(x) = rows·(1, x), with a row for each of `components`. `chosen` is set if it just picks variables."""

    name: str
    inputs: tuple[str, ...]
    components: tuple[str, ...]
    written: Array | None = None
    chosen: tuple[int, ...] | None = None

    @staticmethod
    def projection(inputs: tuple[str, ...], chosen: Sequence[int]) -> "AffineMap":
        names = tuple(inputs[k] for k in chosen)
        return AffineMap(f"{{{', '.join(names)}}}" if names else "∅", inputs, names, chosen=tuple(chosen))

    def __repr__(self) -> str:
        return self.name

    @property
    def lift(self) -> Array:
        """The matrix that takes (1, x) to (1, Φ(x))."""
        unit = identity(1 + len(self.inputs))
        if self.written is not None:
            return np.concatenate([unit[:1], self.written])
        return unit[[0, *(1 + k for k in self.chosen or ())]]

    @cached_property
    def span(self) -> Array:
        """A basis of its slopes, which equivalent maps share."""
        return basis(self.lift[1:, 1:])

    @property
    def fineness(self) -> int:
        return len(self.span if self.chosen is None else self.chosen)

    @property
    def variables(self) -> tuple[str, ...] | None:
        """The variables that it projects on, if it is a projection."""
        if self.chosen is not None:
            return self.components
        used = tuple(name for name, column in zip(self.inputs, self.span.T, strict=True) if not plainly_zero(column))
        return used if len(used) == len(self.span) else None

    def factors_through(self, other: "AffineMap") -> bool:
        if self.chosen is not None and other.chosen is not None:
            return set(self.chosen) <= set(other.chosen)
        return rank(np.concatenate([other.span, self.span])) == len(other.span)

    def applied(self, table: Array) -> Array:
        """From the moments of (1, X, Y) to those of (1, Φ(X), Y)."""
        size = 1 + len(self.inputs)
        if self.chosen is not None:
            kept = [0, *(1 + k for k in self.chosen), *range(size, len(table))]
            return table[np.ix_(kept, kept)]
        whole = np.concatenate([product(self.lift, identity(len(table))[:size]), identity(len(table))[size:]])
        return product(whole, table, whole.T)


@dataclass(frozen=True, eq=False)
class AffinePredictor:
    """f(x) = weightsᵀ·(1, x), with a column for each coordinate. Any mixture of the columns of `free` can be added.

    In a class-conditional model f is the log-odds of the second class, and log(`odds`) is added to it. If `radius`
    is set, the weights are only proved to lie that close to the true ones.
    """

    inputs: tuple[str, ...]
    weights: Array
    free: Array = field(default_factory=lambda: zeros(0, 0))
    odds: Element = field(default_factory=lambda: fmpq(1))
    radius: fmpq | None = None

    @staticmethod
    def constant(inputs: tuple[str, ...], value: fmpq | int = 0, odds: fmpq | int = 1) -> "AffinePredictor":
        return AffinePredictor(inputs, identity(1 + len(inputs))[:, :1] * value, odds=fmpq(odds))

    @cached_property
    def _key(self) -> tuple[object, ...]:
        return repr(self.weights.tolist()), repr(self.free.T.tolist()), repr(self.odds), self.radius

    def __eq__(self, other: object) -> bool:
        return isinstance(other, AffinePredictor) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    @property
    def free_points(self) -> int:
        """The number of free directions."""
        return int(self.free.shape[1])

    @property
    def mask(self) -> int:
        """A bit for each input whose slope is not zero."""
        return sum(1 << k for k, slopes in enumerate(self.weights[1:]) if not plainly_zero(slopes))

    @property
    def numeric_odds(self) -> fmpq:
        assert isinstance(self.odds, fmpq)
        return self.odds

    @property
    def residual(self) -> Array:
        """The weights of Y − f(X) on (1, X, Y)."""
        return np.concatenate([-self.weights, identity(self.weights.shape[1])])

    @property
    def all_residuals(self) -> Array:
        """Columns that span the weights of Y − f(X) for every way to complete f."""
        padding = zeros(self.weights.shape[1], self.free_points)
        return (
            np.concatenate([self.residual, np.concatenate([self.free, padding])], axis=1)
            if padding.size
            else self.residual
        )

    def is_free_on(self, table: Array) -> bool:
        """Whether a table of moments spans a free direction."""
        size = len(self.weights)
        return bool(self.free_points) and not all_zero(product(table[:size, :size], self.free).flat)

    def numbers(self, coordinate: int) -> list[Real]:
        """The intercept and the slopes of one coordinate."""
        intercept, *slopes = self.weights[:, coordinate]
        if self.radius is not None:
            return [Bounds(weight - self.radius, weight + self.radius) for weight in (intercept, *slopes)]
        return [weighted_logarithms([fmpq(1)], [self.odds], plus=intercept), *map(as_real, slopes)]


@dataclass(frozen=True)
class Regression:
    """Y given Φ(X) is normal with this mean and covariance. In a class-conditional model, only `mean` is set.

    The free directions of the mean are the linear relations that hold among (1, Φ(X)).
    """

    mean: AffinePredictor
    covariance: Array | None
