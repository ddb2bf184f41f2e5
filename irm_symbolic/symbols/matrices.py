"""Linear algebra on arrays of elements. Where they are all rational, flint does the work."""

from typing import NamedTuple

import numpy as np
from flint import fmpq, fmpq_mat

from irm_symbolic.budget import checkpoint
from irm_symbolic.exact.rationals import Array, objects
from irm_symbolic.symbols.elements import all_zero, trace_in
from irm_symbolic.symbols.traces import Symbolic, ratio


def zeros(*shape: int) -> Array:
    return np.full(shape, fmpq(0), dtype=object)


def identity(size: int) -> Array:
    matrix = zeros(size, size)
    np.fill_diagonal(matrix, fmpq(1))
    return matrix


def product(first: Array, *others: Array) -> Array:
    for other in others:
        if not first.size or not other.size:
            first = zeros(len(first), other.shape[1])
        elif trace_in(first.flat) or trace_in(other.flat):
            first = first @ other
        else:
            first = _array(_flint(first) * _flint(other))
    return first


def _flint(matrix: Array) -> fmpq_mat:
    return fmpq_mat(len(matrix), matrix.shape[1], matrix.reshape(-1).tolist())


def _array(matrix: fmpq_mat) -> Array:
    return objects(matrix.entries()).reshape(matrix.nrows(), matrix.ncols())


def echelon(matrix: Array, width: int | None = None) -> tuple[Array, list[int]]:
    """The reduced row echelon form, and its pivots among the first `width` columns."""
    checkpoint()
    width = matrix.shape[1] if width is None else width
    if not trace_in(matrix.flat):
        reduced, rank = _flint(matrix).rref()
        rows = _array(reduced)
        leads = (next(k for k, entry in enumerate(row) if entry) for row in rows[:rank])
        return rows, [lead for lead in leads if lead < width]
    rows, pivots = matrix.copy(), list[int]()
    for column in range(width):
        top = len(pivots)
        plain_first = sorted(range(top, len(rows)), key=lambda k: isinstance(rows[k, column], Symbolic))
        if (chosen := next((k for k in plain_first if rows[k, column]), None)) is not None:
            checkpoint()
            pivot = rows[chosen] * ratio(1, rows[chosen, column])
            rows[chosen] = rows[top]
            rows = rows - np.outer(rows[:, column], pivot)
            rows[top] = pivot
            pivots.append(column)
    return rows, pivots


class Flat(NamedTuple):
    """The matrices `point` + `directions`·C, for every C."""

    point: Array
    directions: Array

    @staticmethod
    def everything(height: int, width: int) -> "Flat":
        return Flat(zeros(height, width), identity(height))

    def where(self, matrix: Array, right: Array) -> "Flat | None":
        """Its members X with matrix·X = right, or None if there is none."""
        part = solve(product(matrix, self.directions), right - product(matrix, self.point))
        if part is None:
            return None
        return Flat(self.point + product(self.directions, part.point), product(self.directions, part.directions))


def solve(matrix: Array, right: Array) -> Flat | None:
    """Every X with matrix·X = right, or None if there is none."""
    width = matrix.shape[1]
    rows, pivots = echelon(np.concatenate([matrix, right], axis=1), width) if width else (right, [])
    if not all_zero(rows[len(pivots) :, width:].flat):
        return None
    free = [column for column in range(width) if column not in pivots]
    point, directions = zeros(width, right.shape[1]), identity(width)[:, free]
    point[pivots] = rows[: len(pivots), width:]
    directions[pivots] = -rows[: len(pivots), free]
    return Flat(point, directions)


def kernel(matrix: Array) -> Array:
    """Its columns are a basis of the null space."""
    flat = solve(matrix, zeros(len(matrix), 0))
    assert flat
    return flat.directions


def basis(rows: Array) -> Array:
    """The reduced rows that span the same space."""
    reduced, pivots = echelon(rows)
    return reduced[: len(pivots)]


def rank(matrix: Array) -> int:
    return len(echelon(matrix)[1])
