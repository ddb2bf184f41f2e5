"""The six statements for one scenario: their hypotheses, and which proof goes with which."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from irm_symbolic import limits
from irm_symbolic.analysis.check import analyse
from irm_symbolic.budget import OutOfTimeError, checkpoint
from irm_symbolic.exact.smt import UndecidedError
from irm_symbolic.gaussian.classification.problem import ClassificationProblem
from irm_symbolic.gaussian.regression.problem import RegressionProblem
from irm_symbolic.lemmas import theorems
from irm_symbolic.lemmas.exports import pair_document
from irm_symbolic.lemmas.finite import FiniteSubject
from irm_symbolic.lemmas.gaussian import GaussianSubject
from irm_symbolic.lemmas.maps import Examined
from irm_symbolic.lemmas.results import CLAIMS, OUT_OF_TIME, Attempt, Statement, Step, Variant
from irm_symbolic.lemmas.subjects import Subject, TooManyMapsError
from irm_symbolic.model.expressions import Expression
from irm_symbolic.model.scenario import LossName, Scenario, Stable
from irm_symbolic.symbols.traces import Field

Maps = Mapping[str, Sequence[Expression]]
_LOSSES: dict[str, LossName] = {
    name: "square" if name in ("lemma-3", "lemma-4", "theorem-1") else "cross-entropy" for name in CLAIMS
}
_FITTING: dict[str, tuple[LossName, ...]] = {
    "finite": ("square", "cross-entropy"),
    "gaussian": ("square",),
    "class-conditional": ("cross-entropy",),
}
_ENGINE = "the training domains and I_tr, as check computes them"
_FOR_MINIMISERS = "every predictor f, and every domain a of (6) with this kernel"
_FOR_MAPS = "every map of the class, for these training domains"
_FOR_THEOREMS = "every solution (Φ, w) of the bi-level problem over the class, for these training domains"


class Prover:
    """The scenario must ask for invariance of the distribution, which is the paper's notion."""

    def __init__(self, scenario: Scenario, maps: Maps, field: Field) -> None:
        self.scenario, self._maps, self.field = scenario, maps, field

    def statements(self, variant: Variant | None) -> tuple[Statement, ...]:
        proofs: dict[str, Callable[[str], Statement]] = {
            **dict.fromkeys(("lemma-3", "lemma-5", "perturbed-minimiser"), self._minimiser),
            **dict.fromkeys(("lemma-4", "lemma-6", "lemma-6-without-v"), self._factoring),
            **dict.fromkeys(("theorem-1", "theorem-2"), self._theorem),
            "converse-of-lemma-4": self._converse,
        }
        return tuple(self._settled(name, proofs[name]) for name in ([variant] if variant else CLAIMS))

    def _settled(self, name: str, proof: Callable[[str], Statement]) -> Statement:
        standing = {"(6)": isinstance(self.scenario.domains, Stable)}
        if self._loss(name) not in _FITTING[self.scenario.kind]:
            standing["finite Y" if self.scenario.kind == "gaussian" else "real Y"] = False
        try:
            checkpoint()
            if all(standing.values()):
                found = proof(name)
                return replace(found, hypotheses={**standing, **found.hypotheses})
            return Statement(
                name,
                self._anyway(name) if name.startswith("theorem") and len(standing) == 1 else Attempt(None),
                standing,
            )
        except OutOfTimeError:
            return Statement(name, OUT_OF_TIME, standing)
        except UndecidedError:
            return Statement(name, Attempt(None), standing)

    def _loss(self, name: str) -> LossName:
        """A variant takes the scenario's own loss, if that is one of the paper's."""
        fitting = _FITTING[self.scenario.kind]
        return _LOSSES.get(name) or next((loss for loss in fitting if loss == self.scenario.loss), fitting[0])

    @cached_property
    def subject(self) -> Subject:
        scenario, field = self.scenario, self.field
        if scenario.kind == "finite":
            return FiniteSubject(scenario, field)
        if scenario.kind == "gaussian":
            return GaussianSubject(RegressionProblem(scenario, field))
        return GaussianSubject(ClassificationProblem(replace(scenario, loss="cross-entropy"), field))

    @cached_property
    def given(self) -> list[Examined]:
        return [self.subject.given(name, components) for name, components in self._maps.items()]

    def pair_scenario(self) -> dict[str, Any] | None:
        """The pair against the first map that has one. Only the maps that were asked about count, if there are any."""
        if not isinstance(self.scenario.domains, Stable):
            return None
        unlisted = [] if self.given else [(None, pair) for pair in self.subject.every_pair()]
        found = unlisted or [(f, f.pair) for f in self.given or self.subject.candidates if f.pair]  # type: ignore[misc]
        return next((pair_document(feature, pair) for feature, pair in found if pair.refutes), None)

    def _hypotheses(self, *names: str) -> dict[str, bool | None]:
        subject = self.subject
        return {f"({n})": subject.is_equal if n == "i" else subject.conditions[n].holds for n in names}

    def _minimiser(self, name: str) -> Statement:
        attempt = self.subject.minimiser(self._loss(name), name == "perturbed-minimiser")
        return Statement(name, attempt, {}, _FOR_MINIMISERS)

    def _factoring(self, name: str) -> Statement:
        hypotheses = self._hypotheses("i", *[self.subject.noise] * (name in CLAIMS))
        is_broken = all(hypotheses.values()) and name in CLAIMS and self._factored.holds and not self._all_pairs_refute
        return Statement(
            name, replace(self._factored, holds=None) if is_broken else self._factored, hypotheses, _FOR_MAPS
        )

    @cached_property
    def _all_pairs_refute(self) -> bool:
        return all(
            pair.refutes
            for pair in (
                *self.subject.every_pair(),
                *(f.pair for f in (*self.given, *self.subject.candidates) if f.pair),
            )
        )

    @cached_property
    def _factored(self) -> Attempt:
        """The conclusion is read off I_tr itself. The pairs say why it holds."""
        given = [feature.step() for feature in self.given]
        try:
            pairs, in_training, listed = self.subject.every_pair(), self.subject.in_training, self.subject.candidates
        except TooManyMapsError:
            return Attempt(
                None,
                (
                    *given,
                    Step("limit", "There are more maps than the limit of {most}.", {"most": limits.VERIFIED_MAPS}),
                ),
            )
        against = [f.step for f in listed if f.pair] + [partial(p.step, "Take any map that tells", {}) for p in pairs]
        factors = [f.step for f in listed if not f.pair]
        steps = given + [
            Step(kind, sentence, {}, tuple(make() for make in parts[: limits.LISTED_MAPS]), len(parts))
            for kind, sentence, parts in (
                ("pairs", "A map that depends on X₂ meets two domains, built from g¹ and g².", against),
                ("factors", "Each other map has a factor Ψ.", factors),
            )
            if parts
        ]
        offender = next((feature for feature in in_training if feature.pair), None)
        if offender is None:
            steps.append(Step("conclusion", "No map of I_tr depends on X₂.", {"count": len(in_training)}))
            return Attempt(True, tuple(steps), None, (_ENGINE, *self.subject.trusted_for_pairs))
        found = Step(
            "counterexample", "{map} is in I_tr, and depends on X₂.", {"map": offender.name}, (offender.step(),), 1
        )
        return Attempt(False, tuple(steps), found)

    def _converse(self, name: str) -> Statement:
        factors = [feature for feature in self.subject.factoring_candidates() if not feature.pair]
        found = next(filter(None, (feature.conflict() for feature in factors)), None)
        step = Step("conclusion", "Each such map of the class fits every domain of (6).", {"count": len(factors)})
        return Statement(name, Attempt(False, (), found) if found else Attempt(True, (step,)), {}, _FOR_MAPS)

    def _theorem(self, name: str) -> Statement:
        hypotheses, lemma = self._hypotheses("i", "ii", "iii", self.subject.noise), 3 if name == "theorem-1" else 5
        if not all(hypotheses.values()):
            return Statement(name, self._anyway(name), hypotheses, _FOR_THEOREMS)
        attempt = self.subject.three_steps(self._loss(name))
        if not (self._factored.holds and self._all_pairs_refute and self.subject.minimiser(self._loss(name)).holds):
            attempt = Attempt(None)
        elif attempt.holds:
            opening = Step("factor", theorems.BY_LEMMA, {"lemma": lemma + 1})
            attempt = replace(
                attempt,
                trusted=(*attempt.trusted, _ENGINE),
                steps=(opening, *attempt.steps, Step("conclusion", f"{theorems.CONCLUSION}.", {"lemma": lemma})),
            )
        return Statement(name, attempt, hypotheses, _FOR_THEOREMS)

    def _anyway(self, name: str) -> Attempt:
        """Where a hypothesis fails there is no proof to follow, so `check` says whether the conclusion holds."""
        steps = ("conditions", "invariances", "bilevel", "verdict")
        analysis = analyse(replace(self.scenario, loss=self._loss(name)), self.field, steps)  # type: ignore[arg-type]
        if analysis.beaten:
            sentence = "The solution with {map} does not minimise the o.o.d. risk, as check shows."
            return Attempt(False, (), Step("counterexample", sentence, {"map": analysis.beaten.map.name}))
        if analysis.verdict == "undecided":
            return Attempt(None)
        if analysis.verdict == "infeasible":
            return Attempt(True, (Step("verdict", "I_tr is empty, so the conclusion holds only vacuously."),))
        if analysis.is_minimum_affine:
            sentence = "Every solution is best among affine predictors, as check shows. Others were not compared."
            return Attempt(None, (Step("verdict", sentence),))
        return Attempt(True, (Step("verdict", "Every solution minimises the o.o.d. risk, as check shows."),))
