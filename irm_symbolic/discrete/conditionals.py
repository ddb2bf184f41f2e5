"""P(Y | Φ(X)) in each listed domain of a finite scenario."""

from collections.abc import Sequence
from dataclasses import replace

from flint import fmpq

from irm_symbolic import limits
from irm_symbolic.discrete.formulas import feature_map, scope_of
from irm_symbolic.discrete.joints import Marginals, law_of, summed
from irm_symbolic.discrete.outcomes import Outcomes
from irm_symbolic.errors import Place
from irm_symbolic.model.expressions import Expression
from irm_symbolic.model.findings import ConditionalRow
from irm_symbolic.model.maps import Formula, Projection
from irm_symbolic.model.parameters import Setting
from irm_symbolic.model.scenario import Scenario
from irm_symbolic.model.tabulation import family_of
from irm_symbolic.model.variables import size


def conditionals(scenario: Scenario, given: Sequence[Expression], place: Place) -> dict[str, list[ConditionalRow]]:
    family = replace(family_of(scenario), constants=Setting.outside_domains(scenario).constants_for(given))
    entries = size(scope_of(given, family) + family.target)
    what = "this conditional is computed from a table of {} entries"
    limits.enforce(entries, limits.CONDITIONAL_ENTRIES, place, what, "Name fewer variables in --given.")
    feature, labels = feature_map("Φ", given, family), Outcomes(family.target).labels
    if isinstance(feature, Formula):
        keys = [[(isinstance(value, str), value) for value in level] for level in feature.levels]
        order = sorted(range(len(keys)), key=keys.__getitem__)
    else:
        feature = Projection(tuple(dict.fromkeys(family.variables[component.names[0]] for component in given)))
        order = list(range(size(feature.scope)))
    events = [feature.describe(cell) for cell in order]
    rows = {}
    for domain in family.listed:
        joint = Marginals(domain, family.target, place)[feature.scope]
        rows[domain.name] = [
            ConditionalRow(event, fmpq(mass.sum(), joint.denominator), law_of(mass, labels) if mass.any() else None)
            for event, mass in zip(events, summed(joint.mass, feature.cells, len(order))[order], strict=True)
        ]
    return rows
