"""Every point that can be a minimum of a small program, exactly.

At a minimum on a face, the gradients of the objective and of the equations are linearly dependent. That also covers
the singular points of the feasible set, which have no Lagrange multipliers.
"""

from collections.abc import Iterator, Sequence
from functools import cache, reduce
from itertools import combinations
from math import comb

from flint import arb, ctx, fmpq, fmpq_mpoly, fmpq_mpoly_ctx, fmpz_mpoly, fmpz_mpoly_vec

from irm_symbolic.budget import checkpoint
from irm_symbolic.exact.ideals import RealPoint, integral, real_points, ring_of
from irm_symbolic.exact.rationals import Array, objects
from irm_symbolic.exact.reals import BITS, compare
from irm_symbolic.exact.smt import UndecidedError
from irm_symbolic.optima.programs import Face, Optima, Optimum, Program, value_of
from irm_symbolic.symbols.numbers import elements_of
from irm_symbolic.symbols.values import as_real

_MINORS = 2_000


def by_enumeration(program: Program) -> Optima:
    """The minimum must exist unless the program is infeasible. Raises `UndecidedError` if a face is degenerate."""
    with ctx.workprec(2 * BITS):
        rough = [(p, objects([arb(1), *p.balls()])) for face in program.faces() for p in critical_points(face)]
        ranked = sorted(((program.value(z, _highest), p, z) for p, z in rough), key=lambda row: row[0].lower())
        ranked = [row for row in ranked if not any(x > 0 for x in program.at(row[2]).ceilings)]
    best = Optima()
    for ball, candidate, _ in ranked:
        if best.value is not None and ball > best.value.ball():
            break
        point = exactly(candidate)
        if all(x <= 0 for x in program.at(point).ceilings):
            value = as_real(program.value(point))
            order = -1 if best.value is None else compare(value, best.value)
            if order == -1 or (order == 0 and not any(is_same(point, other.point) for other in best.points)):
                best = Optima([*(best.points if order == 0 else ()), Optimum(point)], value)
    return best


def exactly(point: RealPoint) -> Array:
    return objects([fmpq(1), *elements_of(point)])


def is_same(first: Array, second: Array) -> bool:
    return all(compare(as_real(a), as_real(b)) == 0 for a, b in zip(first, second, strict=True))


def _highest(balls: Sequence[arb]) -> arb:
    return reduce(arb.max, map(arb, balls))


def critical_points(face: Face) -> Iterator[RealPoint]:
    program, ring = face.program, ring_of(face.program.unknowns)
    squares = (_rational(form) ** 2 * program.weight for form in program.squares)
    objective = integral(sum(squares, _rational(face.cost)).to_dict(), ring)
    for equations in components(list(map(polynomial_of, face.equations))):
        jacobian = [[row.derivative(k) for k in range(program.unknowns)] for row in (objective, *equations)]
        points = real_points([*equations, *minors(jacobian, len(jacobian))], ring)
        if points is None:
            raise UndecidedError
        yield from points


def polynomial_of(form: Array) -> fmpz_mpoly:
    """A positive multiple of a quadratic function."""
    return integral(_rational(form).to_dict(), ring_of(len(form) - 1))


def _rational(form: Array) -> fmpq_mpoly:
    ring = fmpq_mpoly_ctx.get(("x", len(form)), "degrevlex")
    value: fmpq_mpoly = value_of(form, objects([ring.constant(1), *ring.gens()[:-1]]))
    return ring.constant(0) + value


def components(equations: Sequence[fmpz_mpoly]) -> Iterator[list[fmpz_mpoly]]:
    """Systems with the same solutions in all, split wherever an equation factors. They cross in singular sets."""
    checkpoint()
    if equations := list(filter(None, equations)):
        equations = list(fmpz_mpoly_vec(equations, equations[0].context()).autoreduction())
    for k, equation in enumerate(equations):
        factors = equation.factor()[1]
        if sum(power for _, power in factors) != 1:
            for factor, _ in factors:
                yield from components([*equations[:k], factor, *equations[k + 1 :]])
            return
    yield list(equations)


def minors(matrix: Sequence[Sequence[fmpz_mpoly]], size: int) -> list[fmpz_mpoly]:
    height, width = len(matrix), len(matrix[0])
    if comb(height, size) * comb(width, size) > _MINORS:
        raise UndecidedError

    @cache
    def minor(rows: tuple[int, ...], columns: tuple[int, ...]) -> fmpz_mpoly:
        checkpoint()
        if len(rows) == 1:
            return matrix[rows[0]][columns[0]]
        rests = (minor(rows[1:], columns[:k] + columns[k + 1 :]) * (-1) ** k for k in range(len(columns)))
        terms: list[fmpz_mpoly] = [matrix[rows[0]][c] * rest for c, rest in zip(columns, rests, strict=True)]
        return sum(terms[1:], terms[0])

    return [minor(r, c) for r in combinations(range(height), size) for c in combinations(range(width), size)]
