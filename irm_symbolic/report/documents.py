"""Results as JSON documents. The shapes are published in the schemas beside this file."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from flint import fmpq

from irm_symbolic import limits
from irm_symbolic.analysis.results import Analysis, Conditionals, Method
from irm_symbolic.exact.reals import Real
from irm_symbolic.model.findings import (
    BoxDomain,
    Condition,
    Grade,
    Invariances,
    ListedDomain,
    MapSet,
    Member,
    Refuted,
    Solution,
    WorstCase,
)
from irm_symbolic.model.maps import FeatureMap, Partition
from irm_symbolic.model.predictors import Predictor
from irm_symbolic.model.scenario import AllMaps, LinearGrid, NamedMaps, Scenario, Stable, Subsets, Vary
from irm_symbolic.model.variables import assignment, names
from irm_symbolic.report.numbers import Quantity, quantity

Tree: TypeAlias = dict[str, Any]
"""A document whose numbers are still `Quantity` objects."""


def plain(node: Any) -> Any:
    """The tree in JSON's own types."""
    if isinstance(node, dict):
        return {key: plain(value) for key, value in node.items()}
    if isinstance(node, list | tuple):
        return [plain(item) for item in node]
    return node.to_dict() if isinstance(node, Quantity) else node


def conditional_tree(result: Conditionals) -> Tree:
    return {
        "format": 1,
        "title": result.scenario.title,
        "target": result.scenario.target,
        "given": result.given,
        "domains": {
            name: [
                {"given": row.given, "mass": quantity(row.mass), "law": row.law and _numbers(row.law)} for row in rows
            ]
            for name, rows in result.domains.items()
        },
        "notes": result.scenario.notes,
    }


def check_tree(analysis: Analysis) -> Tree:
    scenario, witness = analysis.scenario, analysis.witness
    return {
        "format": 1,
        "title": scenario.title,
        "source": scenario.source,
        "verdict": analysis.verdict,
        "question": {**_question(scenario), "loss": analysis.loss},
        "conditions": {name: _condition(c, analysis) for name, c in analysis.conditions.items()},
        "invariances": _invariances(analysis.invariances, analysis),
        "bilevel": analysis.bilevel and _method(analysis.bilevel, analysis),
        "erm": analysis.erm and _method(analysis.erm, analysis),
        "ood": _ood(analysis),
        "gap": None if analysis.gap is None else quantity(analysis.gap),
        "witness": witness and _solution(witness, analysis),
        "predictors": {name: _grade(grade, analysis) for name, grade in analysis.predictors.items()},
        "unfinished": analysis.unfinished,
        "notes": scenario.notes,
    }


def _numbers(values: Mapping[str, Real | fmpq]) -> Tree:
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
        "target": scenario.target,
        "observed": scenario.observed,
        "train": [changes.name for changes in scenario.train],
        "test": [changes.name for changes in scenario.test],
        "features": features,
        "domains": domains,
        "invariance": scenario.invariance,
    }


def _map(feature: FeatureMap) -> Tree:
    tree: Tree = {"name": feature.name}
    if feature.variables is not None:
        tree["variables"] = feature.variables
    if isinstance(feature, Partition):
        tree["cells"] = [[assignment(feature.scope, point) for point in cell] for cell in feature.members]
    return tree


def _member(member: Member) -> Tree:
    if isinstance(member, ListedDomain):
        return {"kind": "listed", "name": member.name}
    if isinstance(member, BoxDomain):
        parameters = _numbers(member.parameters)
        return {"kind": "box", "parameters": parameters, "limit": member.limit, "approximate": member.approximate}
    return {"kind": "extreme", "stable": member.stable, "others": dict(member.others)}


def _refuted(refuted: Refuted, analysis: Analysis) -> Tree:
    conflict = refuted.witness
    witness = {
        "cell": conflict.cell,
        "domains": [_member(member) for member in conflict.domains],
        "laws": [_numbers(law) for law in conflict.laws],
        "means": [_numbers(dict(zip(analysis.mean_axes, mean, strict=True))) for mean in conflict.means],
        "path": conflict.path,
    }
    return {"map": _map(refuted.map), "witness": witness}


def _condition(condition: Condition, analysis: Analysis) -> Tree:
    match condition.witness:
        case Refuted() as refuted:
            return {"holds": False, "witness": _refuted(refuted, analysis)}
        case FeatureMap() as feature:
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
        "spurious": [_refuted(refuted, analysis) for refuted in (found.spurious if found else ())],
        "rejected": [_refuted(refuted, analysis) for refuted in (found.rejected if found else ())],
    }


def _predictor(predictor: Predictor, analysis: Analysis) -> Tree:
    rows = []
    for point in range(min(len(predictor.choices), limits.LISTED_ROWS)):
        act = predictor.act(point)
        prediction = act and _numbers(dict(zip(analysis.axes, act, strict=True)))
        rows.append({"given": assignment(predictor.scope, point), "prediction": prediction})
    return {
        "variables": names(predictor.scope),
        "points": len(predictor.choices),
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
    return {"risk": quantity(analysis.minimum.risk), **_grade(analysis.ood, analysis), "mixture": mixture}
