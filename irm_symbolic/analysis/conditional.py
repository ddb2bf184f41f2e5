"""P(Y | Φ(X)) in each listed domain, for a Φ given by variables or expressions."""

from collections.abc import Sequence

from irm_symbolic.analysis.results import Conditionals
from irm_symbolic.discrete.conditionals import conditionals
from irm_symbolic.errors import Place, ScenarioError, nearest, quote
from irm_symbolic.formats.documents import Text
from irm_symbolic.formats.equations import split_list
from irm_symbolic.formats.questions import read_component
from irm_symbolic.model.scenario import Scenario

_PLACE = Place("--given")


def condition(scenario: Scenario, given: str | Sequence[str] | None) -> Conditionals:
    texts = scenario.observed if given is None else split_list(given) if isinstance(given, str) else given
    components = [read_component(Text(text, _PLACE), scenario.model) for text in dict.fromkeys(texts) if text]
    for name in (name for component in components for name in component.names):
        if name in scenario.target:
            raise ScenarioError(_PLACE, f"{quote(name)} is the target.", "Condition on other variables.")
        if name not in scenario.model and name not in scenario.parameters:
            raise ScenarioError(_PLACE, f"there is no variable {quote(name)}.", nearest(name, scenario.model))
    return Conditionals(scenario, tuple(c.text for c in components), conditionals(scenario, components, _PLACE))
