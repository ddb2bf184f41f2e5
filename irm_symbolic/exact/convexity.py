"""Whether zero is a mixture of given vectors: exact weights if it is, a separating direction if not."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from flint import fmpq, fmpz_mat

from irm_symbolic.budget import checkpoint
from irm_symbolic.exact.rationals import Array, objects, over_common_denominator


@dataclass(frozen=True)
class Separated:
    """An integer vector whose inner product with every given vector is positive."""

    direction: Array


def zero_mixture(vectors: Array) -> list[fmpq] | Separated:
    """Non-negative weights of sum 1 that mix the rows of an integer matrix to zero, or a proof of none.

    >>> zero_mixture(np.array([[1, 1], [-2, -2]], dtype=object))
    [2/3, 1/3]
    """
    # A mixture is zero iff it is orthogonal to each vector, so the Gram matrix is enough, however long they are.
    matrix = fmpz_mat(vectors.tolist())
    gram = matrix * matrix.transpose()
    echelon, _, rank = gram.rref()
    basis = [next(k for k, entry in enumerate(row) if entry) for row in echelon.tolist()[:rank]]
    rows = [[fmpq(gram[i, j]) for j in range(len(vectors))] for i in basis]
    weights, multipliers = phase_one([*rows, [fmpq(1)] * len(vectors)])
    if weights is not None:
        return weights
    combination, _ = over_common_denominator([-multiplier for multiplier in multipliers[:-1]])
    return Separated(combination @ vectors[basis])


def phase_one(rows: list[list[Any]]) -> tuple[list[Any] | None, list[Any]]:
    """Solve rows·x = (0, ..., 0, 1) for x ≥ 0 in any ordered field, by the simplex method with Bland's rule.

    Also returns the multipliers y. If there is no x, then y·rows ≤ 0 and the last of them is positive.
    """
    height, width = len(rows), len(rows[0])
    tableau = [
        objects([*row, *(fmpq(int(i == j)) for j in range(height)), fmpq(int(i == height - 1))])
        for i, row in enumerate(rows)
    ]
    basis = list(range(width, width + height))
    gains = np.sum(tableau, axis=0)
    while (column := next((j for j in range(width) if gains[j] > 0), None)) is not None:
        checkpoint()
        *_, leaving = min((row[-1] / row[column], basis[i], i) for i, row in enumerate(tableau) if row[column] > 0)
        pivot = tableau[leaving] / tableau[leaving][column]
        tableau = [row - pivot * row[column] for row in tableau]
        gains = gains - pivot * gains[column]
        tableau[leaving], basis[leaving] = pivot, column
    solution = {column: row[-1] for column, row in zip(basis, tableau, strict=True)}
    return None if gains[-1] else [solution.get(j, fmpq(0)) for j in range(width)], list(gains[width:-1])
