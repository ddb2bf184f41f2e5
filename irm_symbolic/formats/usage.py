"""Checks across a whole scenario: every parameter that is set is used, and maps use only X."""

from collections.abc import Collection

from irm_symbolic.errors import Place, ScenarioError, nearest, quote
from irm_symbolic.formats.questions import require_observed
from irm_symbolic.model.expressions import Expression
from irm_symbolic.model.parameters import Setting
from irm_symbolic.model.scenario import Changes, Definition, Scenario, Vary
from irm_symbolic.model.tabulation import formulas_in_x


def require_sound_names(scenario: Scenario, overridden: Collection[str]) -> None:
    for formula in formulas_in_x(scenario):
        variables = [name for name in formula.names if name in scenario.model]
        require_observed(variables, scenario.observed, formula.place, f"the expression {quote(formula.text)}")
    _require_used(scenario)
    if isinstance(scenario.domains, Vary):
        _require_varied(scenario, scenario.domains)
    for name in overridden:
        if name in scenario.parameters:
            _require_effect(scenario, name, scenario.parameters[name].place)
    for name in scenario.symbols:
        _require_effect(scenario, name, scenario.places["parameters"])
    for changes in scenario.listed:
        for name in changes.parameters:
            if f"{changes.name}.{name}" in overridden:
                _require_effect_in(scenario, changes, name)


def _never_used(name: str, place: Place, known: Collection[str], where: str = "") -> ScenarioError:
    guess = nearest(name, known)
    fix = guess if guess.startswith("Did") else "Remove it, or name it in an equation."
    return ScenarioError(place, f"the parameter {quote(name)} is set but never used{where}.", fix)


def _require_used(scenario: Scenario) -> None:
    settings = [*scenario.parameters.items(), *(p for changes in scenario.listed for p in changes.parameters.items())]
    users: list[Definition | Expression] = [*scenario.definitions, *formulas_in_x(scenario)]
    users += [value for _, value in settings]
    used = {name for user in users for name in user.names}
    places = [(name, value.place) for name, value in settings]
    for name, place in [*places, *((name, scenario.places["parameters"]) for name in scenario.symbols)]:
        if name not in used:
            raise _never_used(name, place, sorted(used | set(scenario.model)))


def _require_varied(scenario: Scenario, vary: Vary) -> None:
    formulas = [formula for definition in scenario.model.values() for formula in definition.formulas]
    needed = Setting.of_box(scenario, vary).needed_by(formulas)
    named = {name for formula in (*formulas, *scenario.parameters.values()) for name in formula.names}
    for name in vary.ranges:
        if name not in needed:
            raise _never_used(name, vary.place, sorted(named - {name}), " in `model`, which is what `vary` ranges over")


def _require_effect(scenario: Scenario, name: str, place: Place) -> None:
    """Refuse a `--set` or a range that every domain overrides, since it would change nothing without a word."""
    in_box = isinstance(scenario.domains, Vary) and name not in scenario.domains.ranges
    in_x = name in Setting.outside_domains(scenario).needed_by(formulas_in_x(scenario))
    if not (in_box or in_x or any(name not in changes.parameters for changes in scenario.listed)):
        own = f"{scenario.train[0].name}.{name}"
        raise ScenarioError(
            place,
            f"this changes nothing, because every domain sets its own {quote(name)}.",
            f"Sweep it in one domain, as in --grid {own}=LO:HI:POINTS."
            if place.source.startswith("--grid")
            else f"Set it in one domain, as in --set {own}=VALUE. VALUE can name a parameter.",
        )


def _require_effect_in(scenario: Scenario, changes: Changes, name: str) -> None:
    setting = Setting.of_domain(scenario, changes)
    if name not in setting.needed_by(formula for d in setting.definitions.values() for formula in d.formulas):
        cause = f"this changes nothing, because no equation of the domain {quote(changes.name)} uses {quote(name)}."
        raise ScenarioError(changes.parameters[name].place, cause, "Set a parameter that its equations name.")
