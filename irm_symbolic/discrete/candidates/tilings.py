"""The partitions of X into given cells: whether there is one, how many, and the first few."""

from collections.abc import Iterator, Sequence
from functools import cache
from math import prod

import numpy as np

from irm_symbolic import limits
from irm_symbolic.budget import checkpoint
from irm_symbolic.discrete.candidates.cells import Cells
from irm_symbolic.model.variables import Indices

_DIGIT = 128
"""Counts by number of cells are packed in one integer, this many bits each, so that they multiply as one."""


class _TooManyError(Exception):
    pass


def bits_of(mask: int) -> list[int]:
    return [1 << point for point in range(mask.bit_length()) if mask >> point & 1]


def with_free_points(by_cells: Sequence[int], points: int, most: int) -> list[int]:
    """Counts of partitions by their number of cells, after more points that can each go anywhere."""
    counts = [*by_cells, *[0] * most][: most + 1]
    for _ in range(points):
        counts = [cells * counts[cells] + (counts[cells - 1] if cells else 0) for cells in range(most + 1)]
    return counts


class Tilings:
    """Partitions of the points of `space` into at most `most` cells."""

    def __init__(self, cells: Cells, space: int, most: int) -> None:
        self.cells, self.space, self.most = cells, space, most
        lowest = cells.masks & -cells.masks
        self._by_lowest = {bit: cells.masks[lowest == bit][::-1] for bit in bits_of(cells.support)}
        self._coverable = cache(self._is_coverable)
        self._steps = 0

    def first_cells(self, mask: int) -> Indices:
        """The cells inside the mask that hold its lowest point, large ones first."""
        cells = self._by_lowest[mask & -mask]
        return np.asarray(cells[cells & ~mask == 0])

    def can_cover(self, mask: int, most: int) -> bool:
        if not mask or most < 1:
            return not mask
        reached = mask & self.cells.support
        return not reached or self._coverable(reached, min(most, reached.bit_count()))

    def _is_coverable(self, mask: int, most: int) -> bool:
        checkpoint()
        cells = self.first_cells(mask)
        if most == 1:
            return bool((cells[:1] == mask).any())
        return any(self.can_cover(mask ^ int(cell), most - 1) for cell in cells)

    def partitions(self, mask: int, most: int) -> Iterator[tuple[int, ...]]:
        reached = mask & self.cells.support
        if self.can_cover(mask, most):
            for cells in self._of_reached(reached, most):
                yield from _spread(cells, bits_of(mask ^ reached), most)

    def _of_reached(self, mask: int, most: int) -> Iterator[tuple[int, ...]]:
        if not mask:
            yield ()
            return
        for cell in map(int, self.first_cells(mask)):
            if self.can_cover(mask ^ cell, most - 1):
                yield from ((cell, *rest) for rest in self._of_reached(mask ^ cell, most - 1))

    def count(self) -> int | None:
        """None if counting would take more steps than the limit."""
        try:
            packed = prod(map(self._count_component, self._components()))
        except _TooManyError:
            return None
        by_cells = [packed >> (_DIGIT * cells) & ((1 << _DIGIT) - 1) for cells in range(self.most + 1)]
        return sum(with_free_points(by_cells, (self.space ^ self.cells.support).bit_count(), self.most))

    def _components(self) -> list[int]:
        """The least groups of points that no cell straddles."""
        masks, groups = self.cells.masks, list[int]()
        for bit in bits_of(self.cells.support):
            linked = bit | int(np.bitwise_or.reduce(masks[masks & bit != 0]))
            joined = linked | sum(group for group in groups if group & linked)
            groups = [joined, *(group for group in groups if not group & linked)]
        return groups

    def _count_component(self, group: int) -> int:
        points = group.bit_count()
        if np.count_nonzero(self.cells.masks & group) == 2**points - 1:  # Every cell: Stirling numbers.
            return sum(count << (_DIGIT * cells) for cells, count in enumerate(with_free_points([1], points, points)))

        @cache
        def packed(mask: int) -> int:
            if not mask:
                return 1
            checkpoint()
            cells = self.first_cells(mask)
            self._steps += 10 + len(cells) + len(self._by_lowest[mask & -mask]) // 100
            if self._steps > limits.COUNTING_STEPS:
                raise _TooManyError
            return sum(map(packed, (mask ^ cells).tolist())) << _DIGIT

        return packed(group)


def _spread(cells: tuple[int, ...], points: Sequence[int], most: int) -> Iterator[tuple[int, ...]]:
    """Every way to add the points to the cells or to new ones."""
    if not points:
        yield cells
        return
    for position, cell in enumerate(cells if len(cells) >= most else (*cells, 0)):
        yield from _spread((*cells[:position], cell | points[0], *cells[position + 1 :]), points[1:], most)
