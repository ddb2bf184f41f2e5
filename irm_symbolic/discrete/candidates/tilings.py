"""The partitions of X into given cells: whether there is one, how many, and the first few."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice, starmap
from math import prod

from irm_symbolic import limits
from irm_symbolic.budget import checkpoint
from irm_symbolic.discrete.candidates.families import Cells, EveryCell, bits_of

_DIGIT = 128
"""Counts by number of cells are packed in one integer, this many bits each, so that they multiply as one."""


class _TooManyError(Exception):
    pass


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
        self._coverable = cache(self._is_coverable)
        self._steps = 0

    def can_cover(self, mask: int, most: int) -> bool:
        if not mask or most < 1:
            return not mask
        reached = mask & self.cells.support
        return not reached or self._coverable(reached, min(most, reached.bit_count()))

    def _is_coverable(self, mask: int, most: int) -> bool:
        checkpoint()
        if isinstance(self.cells, EveryCell):
            return sum(part & mask != 0 for part in self.cells.parts) <= most
        return any(self.can_cover(mask ^ cell, most - 1) for cell in self.first_cells(mask, most))

    def first_cells(self, mask: int, most: int) -> Iterator[int]:
        """The cells with which a partition of the mask may begin."""
        return islice(self.cells.first_in(mask), None if most > 1 else 1)

    def partitions(self, mask: int, most: int) -> Iterator[tuple[int, ...]]:
        reached = mask & self.cells.support
        if self.can_cover(mask, most):
            for cells in self._of_reached(reached, most):
                yield from _spread(cells, bits_of(mask ^ reached), most)

    def _of_reached(self, mask: int, most: int) -> Iterator[tuple[int, ...]]:
        if not mask:
            yield ()
            return
        for cell in self.first_cells(mask, most):
            if self.can_cover(mask ^ cell, most - 1):
                yield from ((cell, *rest) for rest in self._of_reached(mask ^ cell, most - 1))

    def count(self) -> int | None:
        """None if counting would take more steps than the limit."""
        try:
            packed = prod(starmap(self._count_group, self.cells.groups()))
        except _TooManyError:
            return None
        by_cells = [packed >> (_DIGIT * cells) & ((1 << _DIGIT) - 1) for cells in range(self.most + 1)]
        return sum(with_free_points(by_cells, (self.space ^ self.cells.support).bit_count(), self.most))

    def _count_group(self, group: int, has_every_cell: bool) -> int:
        points = group.bit_count()
        if has_every_cell:  # Stirling numbers.
            return sum(count << (_DIGIT * cells) for cells, count in enumerate(with_free_points([1], points, points)))

        @cache
        def packed(mask: int) -> int:
            if not mask:
                return 1
            checkpoint()
            cells = list(self.cells.first_in(mask))
            self._steps += 10 + len(cells) + self.cells.effort(mask)
            if self._steps > limits.COUNTING_STEPS:
                raise _TooManyError
            return sum(packed(mask ^ cell) for cell in cells) << _DIGIT

        return packed(group)


def _spread(cells: tuple[int, ...], points: Sequence[int], most: int) -> Iterator[tuple[int, ...]]:
    """Every way to add the points to the cells or to new ones."""
    if not points:
        yield cells
        return
    for position, cell in enumerate(cells if len(cells) >= most else (*cells, 0)):
        yield from _spread((*cells[:position], cell | points[0], *cells[position + 1 :]), points[1:], most)
