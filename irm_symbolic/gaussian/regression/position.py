"""Linear general position (Arjovsky et al. 2019, Assumption 8), decided exactly.

Training domains in d features have it of degree r if there are more than d − r + d/r of them, and for every x ≠ 0 the
vectors E_e[XXᵀ]·x − E_e[Xε] span more than d − r dimensions. Here ε is the noise in the target's own equation.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
from flint import fmpq, fmpz_mpoly

from irm_symbolic.exact import smt
from irm_symbolic.exact.ideals import real_points, ring_of
from irm_symbolic.exact.rationals import Array, objects, over_common_denominator
from irm_symbolic.exact.reals import Bounds, Real
from irm_symbolic.exact.smt import UndecidedError
from irm_symbolic.gaussian.moments import table_of
from irm_symbolic.model.findings import Position
from irm_symbolic.model.gaussians import GaussianDomain, GaussianFamily
from irm_symbolic.optima.critical import minors
from irm_symbolic.symbols.matrices import basis, rank
from irm_symbolic.symbols.numbers import elements_of
from irm_symbolic.symbols.values import as_real

_DIGITS = 20


def general_position(family: GaussianFamily) -> Iterator[Position]:
    """For each degree from 1 to d."""
    size = len(family.observed)
    spanning = basis(np.stack([_affine(domain, family).reshape(-1) for domain in family.train]))
    maps = spanning.reshape(len(spanning), size, size + 1)
    for degree in range(1, size + 1):
        needed = size - degree + size // degree + 1
        is_enough = len(family.train) >= needed
        try:
            witness = _witness(maps, size - degree)
            yield Position(degree, is_enough and witness is None, needed, witness)
        except UndecidedError:
            yield Position(degree, None if is_enough else False, needed, None)


def _affine(domain: GaussianDomain, family: GaussianFamily) -> Array:
    """The matrix that takes (x, 1) to the domain's vector. More variance in ε shows how far it reaches each feature."""
    target = family.target[0]
    own = domain.mechanisms[target]
    noisier = replace(domain, mechanisms={**domain.mechanisms, target: replace(own, variance=own.variance + 1)})
    table, other = (table_of(each, family.observed, family.target) for each in (domain, noisier))
    return np.column_stack([table[1:-1, 1:-1], (table - other)[1:-1, -1] * own.variance])


def _witness(maps: Array, most: int) -> tuple[Real, ...] | None:
    """An x ≠ 0 whose vectors span at most so many dimensions. Simple ones are tried first, and then lines."""
    size = maps.shape[1]
    for x in sorted(product((1, 0, -1, 2), repeat=size), key=lambda x: sum(map(abs, x)))[1:]:
        if not len(maps) or rank(maps @ objects([*x, 1])) <= most:
            return tuple(map(as_real, x))
    ring = ring_of(size)
    unknowns = ring.gens()[:-1]
    vectors = np.stack(list(map(_whole, maps))) @ objects([*unknowns, ring.constant(1)])
    equations = minors(vectors.tolist(), most + 1)
    if (points := real_points(equations, ring)) is not None:
        return next((tuple(map(as_real, x)) for x in map(elements_of, points) if x.any()), None)
    for fixed in sorted(product((None, 1, 0), repeat=size), key=lambda fixed: -fixed.count(None)):
        with suppress(UndecidedError):
            cuts = [x - value for x, value in zip(unknowns, fixed, strict=True) if value is not None]
            for point in real_points([*equations, *cuts], ring) or () if 1 in fixed else ():
                return tuple(map(as_real, elements_of(point)))
    return _by_z3(equations, size)


def _whole(matrix: Array) -> Array:
    return over_common_denominator(matrix.reshape(-1).tolist())[0].reshape(matrix.shape)


def _by_z3(equations: Sequence[fmpz_mpoly], size: int) -> tuple[Real, ...] | None:
    import z3

    unknowns = [z3.Real(f"x{k}") for k in range(size + 1)]
    zeros = [smt.expression({m: int(c) for m, c in equation.terms()}, unknowns) == 0 for equation in equations]
    if (model := smt.solve([*zeros, z3.Or([x != 0 for x in unknowns[:-1]])])) is None:
        return None
    values = [model.eval(x, model_completion=True) for x in unknowns[:-1]]
    return tuple(map(_real, values))


def _real(value: Any) -> Real:
    if not hasattr(value, "approx"):
        return as_real(fmpq(value.as_string()))
    near, error = fmpq(value.approx(_DIGITS).as_string()), fmpq(1, 10**_DIGITS)
    return Bounds(near - error, near + error)
