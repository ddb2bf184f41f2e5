"""Polynomial maps of real variables: read from an expression, written back, and searched for a point off zero."""

from collections.abc import Mapping, Sequence
from itertools import count, groupby

from flint import fmpq

from irm_symbolic import limits
from irm_symbolic.errors import quote
from irm_symbolic.exact.sums import multiple_text, sum_text
from irm_symbolic.lemmas.formal import Formal, total, unknown
from irm_symbolic.model.evaluation import Evaluator, located
from irm_symbolic.model.expressions import Call, Expression, Name, Node
from irm_symbolic.model.operations import OPERATIONS, MeaninglessError, bounded, number


def read_polynomial(expression: Expression, constants: Mapping[str, fmpq]) -> Formal:
    def is_constant(node: Node) -> bool:
        return all(name in constants for name in Expression(node, "", expression.place).names)

    def value(node: Node) -> fmpq:
        return number(Evaluator().value(node, constants))

    def read(node: Node) -> Formal:
        match node:
            case _ if is_constant(node):
                return total([value(node)])
            case Name(name):
                return unknown(name)
            case Call("+" | "-" as sign, (left, right)):
                return read(left) + read(right) * (1 if sign == "+" else -1)
            case Call("*", (left, right)):
                return _product(read(left), read(right))
            case Call("/", (left, right)) if is_constant(right):
                return _product(read(left), total([OPERATIONS["/"](fmpq(1), value(right))]))
            case Call("^", (base, power)) if is_constant(power) and value(power).q == 1 and value(power) >= 0:
                result, factor = total([fmpq(1)]), read(base)
                for _ in range(min(int(value(power)), limits.DEGREE + 1)):
                    result = _product(result, factor)
                return (
                    result if factor.unknowns else total([OPERATIONS["^"](factor.terms.get((), fmpq(0)), value(power))])
                )
        fix = "On Gaussian variables a map uses + - * and whole powers, as in X1 + X2^2."
        raise MeaninglessError(f"{quote(expression.text)} is not a polynomial", fix)

    with located(expression.place):
        return read(expression.root)


def polynomial_text(polynomial: Formal) -> str:
    def term(monomial: Sequence[str], c: fmpq) -> str:
        powers = ((name, len(list(run))) for name, run in groupby(monomial))
        product = "*".join(name if power == 1 else f"{name}^{power}" for name, power in powers)
        return multiple_text(c, product) if product else str(c)

    return sum_text(term(*pair) for pair in polynomial.terms.items()) or "0"


def point_off_zero(polynomial: Formal, names: Sequence[str]) -> dict[str, fmpq]:
    """Small whole numbers at which a polynomial other than 0 is not 0. It has few roots in each variable."""
    point: dict[str, fmpq] = {}
    for name in names:
        point[name] = next(fmpq(x) for x in count() if polynomial.at({name: fmpq(x)}).terms)
        polynomial = polynomial.at({name: point[name]})
    return point


def _product(left: Formal, right: Formal) -> Formal:
    degree = sum(max(map(len, side.terms), default=0) for side in (left, right))
    if degree > limits.DEGREE or len(left.terms) * len(right.terms) > limits.POLYNOMIAL_TERMS:
        cause = f"the polynomial is past the limit of degree {limits.DEGREE} or {limits.POLYNOMIAL_TERMS:,} terms"
        raise MeaninglessError(cause, "Use smaller powers.")
    return Formal({monomial: bounded(c) for monomial, c in (left * right).terms.items()})
