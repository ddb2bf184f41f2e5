"""A grid of rational points, with both ends of each axis included."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from random import Random
from typing import TypeAlias

from flint import fmpq

from irm_symbolic import limits
from irm_symbolic.errors import Place, ScenarioError, quote, shorten
from irm_symbolic.exact.boxes import Point
from irm_symbolic.formats.documents import Text
from irm_symbolic.formats.equations import parse_constant

Axes: TypeAlias = Mapping[str, str | Sequence[object]] | Iterable[str] | str
_FIX = "Write NAME=LO:HI:POINTS, as in alpha=0:1/2:51."


@dataclass(frozen=True)
class Axis:
    name: str
    low: fmpq
    high: fmpq
    points: int
    place: Place

    @cached_property
    def step(self) -> fmpq:
        return (self.high - self.low) / max(self.points - 1, 1)

    def __str__(self) -> str:
        return f"{self.name}={self.low}:{self.high}:{self.points}"


@dataclass(frozen=True)
class Grid:
    """Its points are numbered so that the last axis moves fastest."""

    axes: tuple[Axis, ...]

    @cached_property
    def size(self) -> int:
        return prod(axis.points for axis in self.axes)

    @cached_property
    def moving(self) -> tuple[Axis, ...]:
        """The axes with more than one point."""
        return tuple(axis for axis in self.axes if axis.points > 1)

    def point(self, index: int) -> Point:
        values = []
        for axis in reversed(self.axes):
            index, steps = divmod(index, axis.points)
            values.append(axis.low + axis.step * steps)
        return tuple(reversed(values))

    def scattered(self, most: int) -> list[Point]:
        """Some of the points. They are the same on every run."""
        return list(map(self.point, Random(0).sample(range(self.size), min(most, self.size))))


def read_grid(axes: Axes) -> Grid:
    """From texts such as "alpha=0:1:11", or from a mapping such as {"alpha": (0, 1, 11)}.

    >>> read_grid(["a=0:1:3", "b=0.1:0.2:2"]).point(3)
    (1/2, 1/5)
    """
    if isinstance(axes, Mapping):
        spans = (":".join(map(str, span)) if isinstance(span, list | tuple) else span for span in axes.values())
        axes = [f"{name}={span}" for name, span in zip(axes, spans, strict=True)]
    grid = Grid(tuple(map(_axis, [axes] if isinstance(axes, str) else axes)))
    if not grid.axes:
        raise ScenarioError(Place("--grid"), "no parameter is swept.", _FIX)
    for position, axis in enumerate(grid.axes):
        if axis.name in (earlier.name for earlier in grid.axes[:position]):
            raise ScenarioError(axis.place, f"{quote(axis.name)} is swept twice.", "Keep one of its grids.")
    limits.enforce(grid.size, limits.SWEPT_POINTS, Place("--grid"), "the grid has {} points", "Use fewer points.")
    return grid


def _axis(text: str) -> Axis:
    place = Place(f"--grid {shorten(text)}")
    name, _, span = map(str.strip, text.rpartition("="))
    parts = [part.strip() for part in span.split(":")]
    if not name or len(parts) != 3 or not all(parts):
        raise ScenarioError(place, "this is not a name, two ends and a number of points.", _FIX)
    meanings = ("the lower end", "the upper end", "the number of points")
    low, high, points = (parse_constant(Text(part, place), what) for part, what in zip(parts, meanings, strict=True))
    if points.q != 1 or points < 1:
        cause = f"the number of points is {quote(parts[2])}, which is not a positive whole number."
        raise ScenarioError(place, cause, "The third field counts the points, and is not a step: 0:1:11 has step 0.1.")
    if low > high:
        raise ScenarioError(place, "the lower end is above the upper end.", "Put the lower end first.")
    if points == 1 and low != high:
        raise ScenarioError(place, "one point cannot include both ends.", "Use at least 2 points, or equal ends.")
    if points > 1 and low == high:
        raise ScenarioError(place, "the two ends are equal.", "Use 1 point, or different ends.")
    return Axis(name, low, high, int(points), place)
