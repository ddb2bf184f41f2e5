"""A finite scenario as the subject of the proofs."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
from flint import fmpq

from irm_symbolic import limits
from irm_symbolic.budget import checkpoint
from irm_symbolic.discrete.formulas import feature_map
from irm_symbolic.discrete.problem import FiniteProblem
from irm_symbolic.discrete.stable import StableSet
from irm_symbolic.exact.sums import Sum
from irm_symbolic.lemmas import theorems
from irm_symbolic.lemmas.formal import vanish
from irm_symbolic.lemmas.maps import Examined, conflict_over_6, pair_against
from irm_symbolic.lemmas.minimisers import highest_risk, minimiser
from irm_symbolic.lemmas.pairs import Pair, separated_points
from irm_symbolic.lemmas.results import Attempt, Step
from irm_symbolic.lemmas.risks import Loss, constant, loss_on
from irm_symbolic.lemmas.settings import Domain, Setting, stable_masses
from irm_symbolic.lemmas.subjects import Subject
from irm_symbolic.model.expressions import Expression
from irm_symbolic.model.maps import FeatureMap, Formula, LinearMap, Projection
from irm_symbolic.model.parameters import Setting as Parameters
from irm_symbolic.model.scenario import AllMaps, LossName, Scenario
from irm_symbolic.model.tabulation import family_of
from irm_symbolic.model.variables import size
from irm_symbolic.symbols.traces import Field, ratio


class FiniteSubject(Subject):
    noise = "v"

    def __init__(self, scenario: Scenario, field: Field) -> None:
        self.family, self.field = family_of(scenario), field
        what, entries = (
            "verify expands risks over (X, Y), which has {} points",
            size(self.family.observed + self.family.target),
        )
        limits.enforce(entries, limits.VERIFIED_ENTRIES, scenario.places["observed"], what, "Observe fewer variables.")
        problem = FiniteProblem(scenario, field)
        super().__init__(scenario, problem.candidates, problem.side_conditions())
        domains = problem.domains
        assert isinstance(domains, StableSet)
        others = tuple(variable for variable in self.family.observed if variable not in domains.stable)
        positions, scale = problem.task.outcomes.positions
        kernel = [[ratio(mass, row.sum()) for mass in row] for row in domains.kernel]
        self.setting = Setting(
            domains.stable, others, self.family.target, kernel, (positions * fmpq(1, scale)).tolist()
        )
        self.scope, self.training = domains.stable + others, dict[str, Domain]()
        for marginals in problem.training.listed:
            joint = marginals[self.scope]
            masses = np.ndenumerate(joint.mass.reshape(len(kernel), size(others), -1))
            self.training[marginals.name] = {
                (x1, x2, y): ratio(mass, joint.denominator) for (x1, x2, y), mass in masses
            }

    def examine(self, feature: FeatureMap) -> Examined:
        checkpoint()
        setting = self.setting
        cells = feature.cells_over(self.scope).reshape(len(setting.kernel), -1)
        pair = pair_against(setting, cells)

        def factor() -> list[dict[str, Any]]:
            rows = enumerate(cells[: limits.LISTED_MAPS, 0].tolist())
            return [{"from": setting.x1(x1), "to": feature.describe(cell)} for x1, cell in rows]

        components = feature.components if isinstance(feature, Formula | LinearMap) else feature.variables
        conflict = cache(partial(conflict_over_6, setting, feature.name, cells))
        return Examined(feature.name, pair, factor, conflict, tuple(components or ()), self.family.constants)

    def given(self, name: str, components: Sequence[Expression]) -> Examined:
        constants = Parameters.outside_domains(self.scenario).constants_for(components)
        feature = feature_map(name, components, replace(self.family, constants=constants))
        return replace(self.examine(feature), constants=constants)

    def factoring_candidates(self) -> list[Examined]:
        """Among all maps the constant one is enough: if it is in I, the kernel is the same everywhere."""
        return [self.examine(Projection(()))] if isinstance(self.scenario.features, AllMaps) else self.candidates

    def every_pair(self) -> list[Pair]:
        if not isinstance(self.scenario.features, AllMaps):
            return []
        return [Pair.at(self.setting, *points) for points in separated_points(self.setting)]

    def minimiser(self, loss: LossName, is_perturbed: bool = False) -> Attempt:
        return minimiser(loss_on(self.setting, loss), is_perturbed)

    def three_steps(self, loss: LossName) -> Attempt:
        setting, rule, training = self.setting, loss_on(self.setting, loss), list(self.training.values())
        masses = {name: stable_masses(domain) for name, domain in self.training.items()}
        pooled = {x1: constant(mass) for x1, mass in stable_masses(*training).items()}
        reached = [next((name for name in masses if not vanish(masses[name][x1])), None) for x1 in pooled]
        is_sound = all(map(setting.contains, training)) and theorems.has_the_excess(rule, training)
        if None in reached or not is_sound or not theorems.is_projection_invariant(setting, training):
            return Attempt(None)
        sentence = "{x1} has mass {mass} in {domain}, and m = {pooled} in all of training."
        parts = tuple(
            Step(
                "mass",
                sentence,
                {"x1": setting.x1(x1), "domain": name, "mass": constant(masses[name][x1]), "pooled": pooled[x1]},
            )
            for x1, name in enumerate(reached[: limits.LISTED_MAPS])
            if name is not None
        )
        steps = [
            Step("step-1", "Wherever w differs from f*, some training domain has mass.", {}, parts, len(reached)),
            Step("step-2", f"{theorems.excess_sentence(rule)}. That is above 0 unless w = f*."),
            Step("step-3", "The projection is in the class and in I_tr, so f* is a feasible solution."),
        ]
        if self.field.symbols:
            return Attempt(True, tuple(steps), None, rule.trusted)
        risk = sum((rule.number(rule.best(x1), x1, mass) for x1, mass in pooled.items()), Sum())  # type: ignore[type-var]
        quantities = {"train_risk": risk, "ood_risk": highest_risk(rule, rule.best)}
        steps.append(
            Step("quantities", "f* has the training risk {train_risk} and the o.o.d. risk {ood_risk}.", quantities)
        )
        stray = self._stray_solution(loss, rule)
        return Attempt(stray is None, tuple(steps), stray, rule.trusted)

    def _stray_solution(self, loss: LossName, rule: Loss) -> Step | None:
        """Hold the conclusion against the solutions that the search for (3) really finds."""
        problem = FiniteProblem(replace(self.scenario, loss=loss), self.field)
        minimisers, scope = problem.bilevel(), tuple(problem.family.variables[v.name] for v in self.scope)
        for found in minimisers.deciding if minimisers else ():
            rows = found.predictor.acts_over(scope).reshape(len(self.setting.kernel), size(self.setting.others), -1)
            if any(
                not row[0] or list(row[1:] * fmpq(1, row[0])) != list(rule.best(x1))
                for x1, fibre in enumerate(rows)
                for row in fibre
            ):
                return Step("counterexample", "The solution with {map} is not f*.", {"map": found.map.name})
        return None
