"""The parts that several JSON documents share: the question, a map, a domain, a predictor and its risks."""

from collections.abc import Mapping
from itertools import islice

from irm_symbolic import limits
from irm_symbolic.analysis.results import Question
from irm_symbolic.exact.reals import Real
from irm_symbolic.model.findings import (
    AnyMap,
    AnyPredictor,
    BoxDomain,
    Conflict,
    Grade,
    ListedDomain,
    Member,
    NormalDomain,
    PointDomain,
    RegressionConflict,
    WorstCase,
)
from irm_symbolic.model.linear import AffineMap, AffinePredictor
from irm_symbolic.model.maps import Partition
from irm_symbolic.model.scenario import AllMaps, EveryLinear, LinearGrid, NamedMaps, Scenario, Stable, Subsets, Vary
from irm_symbolic.model.variables import assignment, assignments, names, size
from irm_symbolic.report.gaussian_documents import affine_tree, regression_tree
from irm_symbolic.report.numbers import Quantity, quantity
from irm_symbolic.report.trees import Tree
from irm_symbolic.symbols.traces import Element
from irm_symbolic.symbols.values import as_real


def numbers_tree(values: Mapping[str, Real | Element]) -> Tree:
    return {name: quantity(value) for name, value in values.items()}


def question_tree(scenario: Scenario) -> Tree:
    match scenario.features:
        case Subsets(max_size=max_size):
            features: Tree = {"kind": "subsets", "max_size": max_size}
        case AllMaps(max_values=max_values):
            features = {"kind": "all", "max_values": max_values}
        case NamedMaps(maps=maps):
            features = {"kind": "maps", "maps": {name: [c.text for c in parts] for name, parts in maps.items()}}
        case LinearGrid(grid=grid, rank=rank):
            features = {"kind": "linear", "grid": [str(entry) for entry in grid], "rank": rank}
        case EveryLinear():
            features = {"kind": "linear"}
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
        "tolerance": str(scenario.tolerance),
        "weights": {changes.name: str(share) for changes, share in zip(scenario.train, scenario.shares, strict=True)},
    }


def map_tree(feature: AnyMap) -> Tree:
    tree: Tree = {"name": feature.name}
    if feature.variables is not None:
        tree["variables"] = feature.variables
    if isinstance(feature, AffineMap) and feature.written is not None:
        tree["matrix"] = [[repr(as_real(entry)) for entry in row[1:]] for row in feature.written]
    if isinstance(feature, Partition):
        tree["cells"] = [[assignment(feature.scope, point) for point in cell] for cell in feature.members]
    return tree


def member_tree(member: Member) -> Tree:
    if isinstance(member, ListedDomain):
        return {"kind": "listed", "name": member.name}
    if isinstance(member, BoxDomain):
        parameters = numbers_tree(member.parameters)
        return {"kind": "box", "parameters": parameters, "limit": member.limit, "approximate": member.approximate}
    if isinstance(member, NormalDomain):
        return {"kind": "normal", "moved": member.moved, "by": member.by, "at_zero": member.at_zero}
    if isinstance(member, PointDomain):
        return {"kind": "point", "chance": None if member.chance is None else quantity(member.chance)}
    return {"kind": "extreme", "stable": member.stable, "others": dict(member.others)}


def witness_tree(conflict: Conflict | RegressionConflict, question: Question) -> Tree:
    witness: Tree = {"domains": [member_tree(member) for member in conflict.domains], "path": conflict.path}
    if isinstance(conflict, RegressionConflict):
        return witness | {"regressions": [regression_tree(law, question.axes) for law in conflict.regressions]}
    means = [numbers_tree(dict(zip(question.mean_axes, mean, strict=True))) for mean in conflict.means]
    return witness | {"cell": conflict.cell, "laws": [numbers_tree(law) for law in conflict.laws], "means": means}


def predictor_tree(predictor: AnyPredictor, question: Question) -> Tree:
    if isinstance(predictor, AffinePredictor):
        return affine_tree(predictor, question.axes)
    rows: list[Tree] = []
    for point, given in enumerate(islice(assignments(predictor.scope), limits.LISTED_ROWS)):
        act = predictor.act(point)
        rows.append({"given": given, "prediction": act and numbers_tree(dict(zip(question.axes, act, strict=True)))})
        if act and question.is_labelling:
            rows[-1]["label"] = question.axes[act.index(max(act))]
    return {
        "variables": names(predictor.scope),
        "points": size(predictor.scope),
        "free": predictor.free_points,
        "rows": rows,
    }


def worst_tree(worst: WorstCase) -> Tree:
    return {"ood_risk": Quantity(worst.value, True, worst.attained), "worst_domain": member_tree(worst.peaks[0])}


def grade_tree(grade: Grade, question: Question) -> Tree:
    return {
        "train_risk": quantity(grade.train_risk),
        **worst_tree(grade.worst),
        "risks": numbers_tree(grade.risks),
        "predictor": predictor_tree(grade.predictor, question),
        "when": grade.when,
    }
