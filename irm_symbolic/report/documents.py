"""Results as JSON documents. The shapes are published in the schemas beside this file."""

from collections.abc import Mapping
from itertools import islice

from irm_symbolic import limits
from irm_symbolic.analysis.results import Analysis, Conditionals, Method
from irm_symbolic.exact.reals import Real
from irm_symbolic.model.findings import (
    AnyMap,
    AnyPredictor,
    BoxDomain,
    Condition,
    ConditionalRow,
    Grade,
    Invariances,
    ListedDomain,
    MapSet,
    Member,
    NormalDomain,
    PointDomain,
    Refuted,
    RegressionConflict,
    Solution,
    WorstCase,
)
from irm_symbolic.model.linear import AffineMap, AffinePredictor, Regression
from irm_symbolic.model.maps import FeatureMap, Partition
from irm_symbolic.model.scenario import AllMaps, LinearGrid, NamedMaps, Scenario, Stable, Subsets, Vary
from irm_symbolic.model.variables import assignment, assignments, names, size
from irm_symbolic.report.gaussian_documents import affine_tree, regression_tree
from irm_symbolic.report.numbers import Quantity, quantity
from irm_symbolic.report.trees import Tree, shared
from irm_symbolic.symbols.traces import Element


def conditional_tree(result: Conditionals) -> Tree:
    def laws(domains: Mapping[str, list[ConditionalRow] | Regression]) -> Tree:
        return {
            name: regression_tree(law, result.axes) if isinstance(law, Regression) else list(map(_row, law))
            for name, law in domains.items()
        }

    return {
        "format": 1,
        "title": result.scenario.title,
        "target": result.scenario.target,
        "given": result.given,
        "domains": laws(result.domains),
        "cases": [{"when": case.when, "domains": case.domains and laws(case.domains)} for case in result.cases],
        "notes": result.scenario.notes,
    }


def _row(row: ConditionalRow) -> Tree:
    return {"given": row.given, "mass": quantity(row.mass), "law": row.law and _numbers(row.law)}


def check_tree(analysis: Analysis) -> Tree:
    scenario, each = analysis.scenario, [_findings(case.analysis) for case in analysis.cases]
    cases = [
        {"when": case.when, "sample": case.sample and _numbers(case.sample), **_answers(case.analysis), **findings}
        for case, findings in zip(analysis.cases, each, strict=True)
    ]
    return {
        "format": 1,
        "title": scenario.title,
        "source": scenario.source,
        "question": {**_question(scenario), "loss": analysis.loss},
        **_answers(analysis),
        **(shared(each) if len(each) > 1 else _findings(analysis)),
        "cases": cases,
        "notes": scenario.notes,
    }


def _answers(analysis: Analysis) -> Tree:
    conditions = {name: _condition(condition, analysis) for name, condition in analysis.conditions.items()}
    return {"verdict": analysis.verdict, "conditions": conditions, "unfinished": analysis.unfinished}


def _findings(analysis: Analysis) -> Tree:
    return {
        "invariances": _invariances(analysis.invariances, analysis),
        "bilevel": analysis.bilevel and _method(analysis.bilevel, analysis),
        "erm": analysis.erm and _method(analysis.erm, analysis),
        "ood": _ood(analysis),
        "gap": None if analysis.gap is None else quantity(analysis.gap),
        "witness": analysis.witness and _solution(analysis.witness, analysis),
        "predictors": {name: _grade(grade, analysis) for name, grade in analysis.predictors.items()},
    }


def _numbers(values: Mapping[str, Real | Element]) -> Tree:
    return {name: quantity(value) for name, value in values.items()}


def _question(scenario: Scenario) -> Tree:
    match scenario.features:
        case Subsets(max_size=max_size):
            features: Tree = {"kind": "subsets", "max_size": max_size}
        case AllMaps(max_values=max_values):
            features = {"kind": "all", "max_values": max_values}
        case NamedMaps(maps=maps):
            features = {"kind": "maps", "maps": {name: [c.text for c in parts] for name, parts in maps.items()}}
        case LinearGrid(grid=grid, rank=rank):
            features = {"kind": "linear", "grid": [str(entry) for entry in grid], "rank": rank}
    match scenario.domains:
        case Stable(variables=variables):
            domains: Tree = {"kind": "stable", "stable": variables}
        case Vary(ranges=ranges):
            domains = {"kind": "vary", "vary": {name: str(span) for name, span in ranges.items()}}
        case _:
            domains = {"kind": "listed"}
    return {
        "model": scenario.kind,
        "symbols": {name: str(span) for name, span in scenario.symbols.items()},
        "target": scenario.target,
        "observed": scenario.observed,
        "train": [changes.name for changes in scenario.train],
        "test": [changes.name for changes in scenario.test],
        "features": features,
        "domains": domains,
        "invariance": scenario.invariance,
    }


def _map(feature: AnyMap) -> Tree:
    tree: Tree = {"name": feature.name}
    if feature.variables is not None:
        tree["variables"] = feature.variables
    if isinstance(feature, AffineMap) and feature.written is not None:
        tree["matrix"] = [[str(entry) for entry in row[1:]] for row in feature.written]
    if isinstance(feature, Partition):
        tree["cells"] = [[assignment(feature.scope, point) for point in cell] for cell in feature.members]
    return tree


def _member(member: Member) -> Tree:
    if isinstance(member, ListedDomain):
        return {"kind": "listed", "name": member.name}
    if isinstance(member, BoxDomain):
        parameters = _numbers(member.parameters)
        return {"kind": "box", "parameters": parameters, "limit": member.limit, "approximate": member.approximate}
    if isinstance(member, NormalDomain):
        return {"kind": "normal", "moved": member.moved, "by": member.by, "at_zero": member.at_zero}
    if isinstance(member, PointDomain):
        return {"kind": "point", "chance": None if member.chance is None else quantity(member.chance)}
    return {"kind": "extreme", "stable": member.stable, "others": dict(member.others)}


def _refuted(refuted: Refuted, analysis: Analysis) -> Tree:
    conflict = refuted.witness
    witness: Tree = {"domains": [_member(member) for member in conflict.domains], "path": conflict.path}
    if isinstance(conflict, RegressionConflict):
        witness["regressions"] = [regression_tree(law, analysis.axes) for law in conflict.regressions]
    else:
        witness["cell"], witness["laws"] = conflict.cell, [_numbers(law) for law in conflict.laws]
        witness["means"] = [_numbers(dict(zip(analysis.mean_axes, mean, strict=True))) for mean in conflict.means]
    return {"map": _map(refuted.map), "witness": witness}


def _condition(condition: Condition, analysis: Analysis) -> Tree:
    match condition.witness:
        case Refuted() as refuted:
            return {"holds": False, "witness": _refuted(refuted, analysis)}
        case (FeatureMap() | AffineMap()) as feature:
            return {"holds": False, "witness": {"map": _map(feature)}}
        case dict(point):
            return {"holds": False, "witness": {"point": point}}
    return {"holds": condition.holds} | ({"why": condition.why} if condition.why else {})


def _invariances(found: Invariances | None, analysis: Analysis) -> Tree:
    def map_set(maps: MapSet | None) -> Tree:
        return {"count": maps and maps.count, "maps": [_map(feature) for feature in (maps.maps if maps else ())]}

    train = map_set(found.train if found else None)
    for feature, reason in zip(train["maps"], found.reasons if found else (), strict=True):
        feature["reason"] = reason
    return {
        "equal": found and found.equal,
        "candidates": found and found.candidates,
        "train": train,
        "all": map_set(found.all if found else None),
        "by_mean": map_set(found.by_mean) if found and found.by_mean else None,
        "spurious": [_refuted(refuted, analysis) for refuted in (found.spurious if found else ())],
        "rejected": [_refuted(refuted, analysis) for refuted in (found.rejected if found else ())],
    }


def _predictor(predictor: AnyPredictor, analysis: Analysis) -> Tree:
    if isinstance(predictor, AffinePredictor):
        return affine_tree(predictor, analysis.axes)
    rows = []
    for point, given in enumerate(islice(assignments(predictor.scope), limits.LISTED_ROWS)):
        act = predictor.act(point)
        rows.append({"given": given, "prediction": act and _numbers(dict(zip(analysis.axes, act, strict=True)))})
    return {
        "variables": names(predictor.scope),
        "points": size(predictor.scope),
        "free": predictor.free_points,
        "rows": rows,
    }


def _worst(worst: WorstCase) -> Tree:
    return {"ood_risk": Quantity(worst.value, True, worst.attained), "worst_domain": _member(worst.peaks[0])}


def _grade(grade: Grade, analysis: Analysis) -> Tree:
    return {
        "train_risk": quantity(grade.train_risk),
        **_worst(grade.worst),
        "risks": _numbers(grade.risks),
        "predictor": _predictor(grade.predictor, analysis),
        "when": grade.when,
    }


def _solution(solution: Solution, analysis: Analysis) -> Tree:
    return {"map": _map(solution.map), **_worst(solution.worst), "predictor": _predictor(solution.predictor, analysis)}


def _method(method: Method, analysis: Analysis) -> Tree:
    solutions = [_solution(solution, analysis) for solution in method.solutions]
    return {**_grade(method.grade, analysis), "count": method.count, "solutions": solutions}


def _ood(analysis: Analysis) -> Tree | None:
    if analysis.minimum is None or analysis.ood is None:
        return None
    mixture = [{"domain": _member(member), "weight": quantity(w)} for member, w in analysis.minimum.mixture]
    over = "affine" if analysis.is_minimum_affine else "all"
    return {"risk": quantity(analysis.minimum.risk), **_grade(analysis.ood, analysis), "mixture": mixture, "over": over}
