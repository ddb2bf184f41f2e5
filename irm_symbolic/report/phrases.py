"""The words for a scenario's question and for the findings about it. Long lists are shortened."""

from collections.abc import Sequence

from flint import fmpq

from irm_symbolic.analysis.results import Analysis
from irm_symbolic.errors import shorten, some
from irm_symbolic.model.findings import BoxDomain, Conflict, ListedDomain, MapSet, Member, WorstCase
from irm_symbolic.model.maps import FeatureMap
from irm_symbolic.model.predictors import Predictor
from irm_symbolic.model.scenario import AllMaps, LinearGrid, NamedMaps, Scenario, Stable, Subsets, Vary
from irm_symbolic.model.variables import Assignment, label, names
from irm_symbolic.report.numbers import brief, in_full

_LINE = 76


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def braced(variables: Sequence[str]) -> str:
    return f"{{{some(variables, 6)}}}" if variables else "∅"


def candidate_class(scenario: Scenario) -> str:
    x = braced(scenario.observed)
    match scenario.features:
        case Subsets(max_size=most):
            return f"subsets of {x}" + ("" if most is None else f" of size at most {most}")
        case AllMaps(max_values=most):
            return f"all maps of {x}" + ("" if most is None else f" with at most {counted(most, 'value')}")
        case NamedMaps(maps=maps):
            return f"the map{'s' * (len(maps) > 1)} {some(maps, 4)}"
        case LinearGrid(grid=grid, rank=rank):
            return f"linear maps of {x} with at most {counted(rank, 'row')} of entries in {{{some(grid, 7)}}}"


def domain_set(scenario: Scenario) -> str:
    match scenario.domains:
        case Stable(variables=variables):
            given = f" | {some(variables, 6)}" if variables else ""
            return f"every domain with the same P({some(scenario.target)}{given}), as in equation (6)"
        case Vary(ranges=ranges):
            return f"the box {some((f'{name} ∈ {span}' for name, span in ranges.items()), 4)} and the listed domains"
    return f"the listed domain{'s' * (len(scenario.listed) > 1)} {some((d.name for d in scenario.listed), 4)}"


def point(values: Assignment) -> str:
    return some((f"{name}={value}" for name, value in values.items()), 6)


def map_name(feature: FeatureMap) -> str:
    return shorten(feature.name, _LINE)


def map_list(maps: MapSet) -> str:
    """As many names as fit on a line."""
    shown: list[str] = []
    for name in map(map_name, maps.maps):
        if shown and len(", ".join([*shown, name])) > _LINE - 14:
            break
        shown.append(name)
    if maps.count is None:
        return f"{', '.join(shown)} and more, too many to count"
    return (", ".join(shown) or "none") + (f" and {maps.count - len(shown):,} more" if maps.count > len(shown) else "")


def domain(member: Member) -> str:
    if isinstance(member, ListedDomain):
        return shorten(member.name)
    if isinstance(member, BoxDomain):
        sign = "≈" if member.approximate else "→" if member.limit else "="
        values = ((name, brief(value, 16)) for name, value in member.parameters.items())
        return some((f"{name} {sign} {value}".replace("= ≈", "≈ ").replace("≈ ≈", "≈ ") for name, value in values), 6)
    settings = {point(values) for values in member.others.values()}
    others = (
        settings if len(settings) == 1 else [f"{point(x)} when the target is {y}" for y, x in member.others.items()]
    )
    parts = list(filter(None, [point(member.stable), *others]))
    return "; ".join(parts[:4]) + "; …" * (len(parts) > 4) or "any domain"


def in_domain(member: Member) -> str:
    if isinstance(member, ListedDomain):
        return f"in {domain(member)}"
    if isinstance(member, BoxDomain):
        return f"{'as' if member.limit else 'at'} {domain(member)}"
    return f"in the domain with {domain(member)}" if member.stable or member.others else "in every domain"


def worst_case(worst: WorstCase) -> str:
    return f"{in_full(worst.value)}{' (not attained)' * (worst.attained is False)} {in_domain(worst.peaks[0])}"


def conflict(witness: Conflict, analysis: Analysis) -> str:
    """The first number on which the two conditionals differ."""
    given = f" | {point(witness.cell)}" if witness.cell else ""
    if analysis.scenario.invariance == "mean":
        axis, left, right = next(
            row for row in zip(analysis.mean_axes, *witness.means, strict=True) if row[1] != row[2]
        )
        subject = f"E[{axis}{given}]"
    else:
        y, left, right = next((y, p, witness.laws[1][y]) for y, p in witness.laws[0].items() if p != witness.laws[1][y])
        subject = f"P({some(analysis.scenario.target)}={y}{given})"
    first, second = map(in_domain, witness.domains)
    close = f" (they differ by {brief(abs(left - right))})" if brief(left) == brief(right) else ""
    return f"{subject} is {brief(left)} {first}, but {brief(right)} {second}{close}"


def act(numbers: Sequence[fmpq] | None) -> str:
    if numbers is None:
        return "anything"
    return brief(numbers[0]) if len(numbers) == 1 else f"({some(map(brief, numbers), 4)})"


def predictor(function: Predictor, analysis: Analysis) -> str:
    """Its values at the first few points."""
    scope, points = function.scope, len(function.choices)
    what = "f" if len(analysis.axes) == 1 else f"the law of ({some(analysis.axes, 4)})"
    if len(analysis.axes) > 1 and analysis.loss == "square":
        what = f"f = ({some(analysis.axes, 4)})"
    if not scope:
        return f"{what} is {act(function.act(0))} everywhere"
    shown = points if points <= 4 else 2
    values = "; ".join(f"{act(function.act(k))} at {shorten(label(scope, k), 30)}" for k in range(shown))
    return f"{what} by {some(names(scope), 4)}: {values}" + (f"; … ({points:,} points)" if points > shown else "")
