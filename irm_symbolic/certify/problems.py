"""The `problem` of a certificate: the model's mechanisms as tables or affine forms, and the question asked of them."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from typing import Any

from flint import fmpq, fmpz_mpoly

from irm_symbolic.discrete.problem import FiniteProblem
from irm_symbolic.discrete.stable import StableSet
from irm_symbolic.exact.boxes import Range
from irm_symbolic.exact.functions import clear_denominators
from irm_symbolic.exact.rationals import Array
from irm_symbolic.gaussian.kernels import StableSet as StableGaussians
from irm_symbolic.gaussian.regression.problem import RegressionProblem
from irm_symbolic.model.affine import Affine
from irm_symbolic.model.coordinates import Coordinates
from irm_symbolic.model.domains import Mechanism
from irm_symbolic.model.findings import AnyPredictor
from irm_symbolic.model.linear import AffineMap, AffinePredictor
from irm_symbolic.model.parameters import coordinates_of
from irm_symbolic.model.scenario import AllMaps, LinearGrid, Stable, Subsets, notion_under
from irm_symbolic.model.variables import Variable, names, size
from irm_symbolic.solving.candidates import ExplicitMaps

Json = dict[str, Any]
Certifiable = FiniteProblem | RegressionProblem


def problem_json(problem: Certifiable) -> Json:
    scenario, family, coordinates = problem.scenario, problem.task.family, coordinates_of(problem.scenario)

    def mechanisms(domain: Any) -> Json:
        return {v.name: _mechanism(mechanism, coordinates) for v, mechanism in domain.mechanisms.items()}

    def changes(domain: Any) -> Json:
        return {name: mechanism for name, mechanism in mechanisms(domain).items() if mechanism != model[name]}

    model = mechanisms(family.train[0])
    domains = {"kind": "listed"} if not isinstance(scenario.domains, Stable) else _stable(problem)
    if family.parametric and (ranges := axes_of(coordinates.varied)):
        sides = {
            name: [str("-oo" if s.low is None else s.low), str("oo" if s.high is None else s.high)]
            for name, s in ranges.items()
        }
        domains = {"kind": "vary", "vary": sides, "changes": changes(family.parametric)}
    tests = {domain.name: changes(domain) for domain in family.test}
    if family.parametric and not ranges:
        tests[only_point(problem)] = changes(family.parametric)
    return {
        "title": scenario.title,
        "type": scenario.kind,
        "variables": {name: _variable(family.variables[name]) for name in scenario.model},
        "target": list(scenario.target),
        "observed": list(scenario.observed),
        "model": model,
        "train": {domain.name: changes(domain) for domain in family.train},
        "test": tests,
        "domains": domains,
        "features": _features(problem),
        "loss": problem.loss,
        "invariance": notion_under(scenario.invariance, problem.loss),
        "predictors": {name: predictor_json(f, problem) for name, f in problem.predictors.items()},
    }


def axes_of(ranges: Mapping[str, Range]) -> dict[str, Range]:
    """A range of one point is a number in the model."""
    return {name: span for name, span in ranges.items() if not span.is_point}


def only_point(problem: Certifiable) -> str:
    """A box of one point is written as one more listed domain, under this name."""
    taken = {changes.name for changes in problem.scenario.listed}
    return next(name for k in count() if (name := "the box" + "'" * k) not in taken)


def predictor_json(predictor: AnyPredictor, problem: Certifiable) -> list[Any]:
    if isinstance(predictor, AffinePredictor):
        return _rows(predictor.weights.T)
    acts = predictor.acts_over(problem.task.family.observed)
    return [[str(fmpq(n, act[0])) for n in act[1:]] if act[0] else None for act in acts]


def _variable(variable: Variable) -> Json:
    if not variable.values:
        return {"type": "real"}
    return {"type": "numbers" if variable.is_numeric else "labels", "values": list(map(str, variable.values))}


def _mechanism(mechanism: Mechanism | Affine, coordinates: Coordinates) -> Json:
    def written(entries: Iterable[Any], denominator: int | fmpz_mpoly) -> list[Any]:
        if isinstance(denominator, int):
            return [str(fmpq(entry, denominator)) for entry in entries]
        return [_polynomial(entry, coordinates) for entry in entries]

    parents = list(names(mechanism.parents))
    if isinstance(mechanism, Mechanism):
        below = mechanism.denominator
        rows = [written(row, below) for row in mechanism.weights.reshape(size(mechanism.parents), -1)]
        return {"parents": parents, "rows": rows, "denominator": written([below], below)[0]}
    (*weights, variance), below = clear_denominators(
        [mechanism.constant, *mechanism.slopes.values(), mechanism.variance]
    )
    sign = coordinates.sign(below)
    variance = variance if isinstance(below, int) else variance * below
    *weights, variance, denominator = written([*(w * sign for w in weights), variance, below * sign], below)
    return {"parents": parents, "weights": weights, "variance": variance, "denominator": denominator}


def _polynomial(polynomial: fmpz_mpoly, coordinates: Coordinates) -> Any:
    if polynomial.is_constant():
        return str(polynomial.leading_coefficient())
    axes = [axis for axis, span in enumerate(coordinates.ranges) if not span.is_point]
    return {",".join(str(monomial[axis]) for axis in axes): str(c) for monomial, c in polynomial.terms()}


def _stable(problem: Certifiable) -> Json:
    domains = problem.domains
    if isinstance(domains, StableSet):
        kernel: Any = [[str(fmpq(mass, row.sum())) for mass in row] for row in domains.kernel]
        return {"kind": "stable", "stable": list(names(domains.stable)), "kernel": kernel}
    assert isinstance(domains, StableGaussians) and domains.noise is not None
    kernel = {"mean": predictor_json(domains.best, problem), "covariance": _rows(domains.noise)}
    return {"kind": "stable", "stable": list(domains.stable.components), "kernel": kernel}


def _features(problem: Certifiable) -> Json:
    observed = problem.task.family.observed
    match problem.scenario.features:
        case Subsets(max_size=most):
            return {"kind": "subsets", "max_size": len(observed) if most is None else most}
        case AllMaps(max_values=most):
            return {"kind": "all", "max_values": most or size(observed)}
        case LinearGrid(grid=grid, rank=rank):
            return {"kind": "linear", "grid": list(map(str, grid)), "rank": rank}
        case _:
            assert isinstance(problem.candidates, ExplicitMaps)
            maps: Sequence[Any] = problem.candidates.maps
            tables = (
                _rows(m.lift[1:, 1:]) if isinstance(m, AffineMap) else m.cells_over(observed).tolist() for m in maps
            )
            return {"kind": "maps", "maps": {m.name: table for m, table in zip(maps, tables, strict=True)}}


def _rows(matrix: Array) -> list[list[str]]:
    return [list(map(str, row)) for row in matrix]
