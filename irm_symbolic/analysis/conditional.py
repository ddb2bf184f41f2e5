"""P(Y | Φ(X)) in each listed domain, for a Φ given by variables or expressions."""

from collections.abc import Hashable, Mapping, Sequence
from functools import partial

from irm_symbolic import limits
from irm_symbolic.analysis.results import Conditionals, RegressionCase
from irm_symbolic.budget import OutOfTimeError
from irm_symbolic.discrete.conditionals import conditionals
from irm_symbolic.errors import Place, ScenarioError, nearest, quote
from irm_symbolic.formats.documents import Text
from irm_symbolic.formats.equations import split_list
from irm_symbolic.formats.questions import read_component
from irm_symbolic.gaussian.conditionals import regressions
from irm_symbolic.model.expressions import Expression
from irm_symbolic.model.linear import Regression
from irm_symbolic.model.scenario import Scenario
from irm_symbolic.symbols.exploration import Explorer, grouped
from irm_symbolic.symbols.traces import Field

_PLACE = Place("--given")


def condition(scenario: Scenario, given: str | Sequence[str] | None) -> Conditionals:
    texts = scenario.observed if given is None else split_list(given) if isinstance(given, str) else given
    components = [read_component(Text(text, _PLACE), scenario.model) for text in dict.fromkeys(texts) if text]
    for name in (name for component in components for name in component.names):
        if name in scenario.target:
            raise ScenarioError(_PLACE, f"{quote(name)} is the target.", "Condition on other variables.")
        if name not in (*scenario.model, *scenario.parameters, *scenario.symbols):
            raise ScenarioError(_PLACE, f"there is no variable {quote(name)}.", nearest(name, scenario.model))
    names = tuple(component.text for component in components)
    if scenario.kind == "finite":
        return Conditionals(scenario, names, conditionals(scenario, components, _PLACE))
    if not scenario.symbols:
        return Conditionals(scenario, names, regressions(scenario, components, _PLACE, Field()))
    cases = _cases(scenario, components)
    if cases[0].domains is None:
        raise OutOfTimeError
    return Conditionals(scenario, names, cases[0].domains, cases)


def _cases(scenario: Scenario, given: Sequence[Expression]) -> tuple[RegressionCase, ...]:
    """The generic formulas come first, then the sets on which a covariance turns singular."""
    explorer, cases = Explorer(scenario.symbols), []
    pieces = explorer.pieces(run := partial(regressions, scenario, given, _PLACE), patience=limits.DETAIL_SECONDS)
    for group in grouped(pieces, _formulas):
        laws = group[0].result
        if laws and group[0].equations:
            reduced = [p.result for piece in group for p in explorer.pieces(run, piece.conditions, reduced=True)]
            if all(other and reduced[0] and _formulas(other) == _formulas(reduced[0]) for other in reduced):
                laws = reduced[0]
        cases.append(RegressionCase(explorer.region(group, pieces), laws))
    return tuple(cases)


def _formulas(laws: Mapping[str, Regression]) -> Hashable:
    return tuple((law.mean, None if law.covariance is None else repr(law.covariance.tolist())) for law in laws.values())
