"""A Gaussian scenario as the subject of the proofs. Each identity is checked at an unknown point, and integrated."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

from flint import fmpq

from irm_symbolic.budget import checkpoint
from irm_symbolic.gaussian.kernels import StableSet
from irm_symbolic.gaussian.problem import GaussianProblem
from irm_symbolic.lemmas import theorems
from irm_symbolic.lemmas.formal import Formal, collected, simplex, total, unknown, vanish
from irm_symbolic.lemmas.maps import Examined
from irm_symbolic.lemmas.minimisers import INEQUALITY, PRODUCT, minimiser
from irm_symbolic.lemmas.pairs import Pair
from irm_symbolic.lemmas.polynomials import point_off_zero, polynomial_text, read_polynomial
from irm_symbolic.lemmas.results import Attempt, Step
from irm_symbolic.lemmas.risks import CrossEntropy, Square, constant
from irm_symbolic.lemmas.settings import Setting
from irm_symbolic.lemmas.subjects import Subject
from irm_symbolic.model.expressions import Expression
from irm_symbolic.model.linear import AffineMap
from irm_symbolic.model.parameters import Setting as Parameters
from irm_symbolic.model.scenario import LossName
from irm_symbolic.model.variables import Variable, size
from irm_symbolic.symbols.matrices import kernel, product, rank

_INTEGRATION = "that the product domain lies in (6), and Fubini's theorem to integrate over it"
_DENSITY = "a normal law with a non-singular covariance gives mass to every open set"


class GaussianSubject(Subject):
    trusted_for_pairs = ("that a normal variable is above its mean with chance 1/2, and that each class has a chance",)

    def __init__(self, problem: GaussianProblem) -> None:
        super().__init__(problem.scenario, problem.candidates, problem.side_conditions())
        domains = problem.domains
        assert isinstance(domains, StableSet)
        self.problem, self.stable, self.law, self.covariance = problem, domains.stable, domains.best, domains.noise
        self.noise = "v" if domains.noise is None else "iv"
        self._f = "the log-odds of f*" if domains.noise is None else "f*"
        self.others = [name for name in self.stable.inputs if name not in self.stable.components]

    def examine(self, feature: AffineMap) -> Examined:
        checkpoint()
        monomials = [(), *((name,) for name in feature.inputs)]
        found = self._examine(feature.name, [collected(zip(monomials, row, strict=True)) for row in feature.lift[1:]])
        conflict = cache(lambda: found.step() if found.pair and found.pair.refutes else self._lost_direction(feature))
        return replace(found, conflict=conflict, components=feature.components, constants=self._constants)

    def given(self, name: str, components: Sequence[Expression]) -> Examined:
        constants = Parameters.outside_domains(self.scenario).constants_for(components)
        found = self._examine(name, [read_polynomial(component, constants) for component in components])
        return replace(found, components=tuple(component.text for component in components), constants=constants)

    @cached_property
    def _constants(self) -> dict[str, fmpq]:
        maps = getattr(self.scenario.features, "maps", {})
        return Parameters.outside_domains(self.scenario).constants_for(c for parts in maps.values() for c in parts)

    def _examine(self, name: str, polynomials: Sequence[Formal]) -> Examined:
        """A polynomial depends on X₂ iff setting X₂ to 0 changes it."""
        changes = (p - p.at(dict.fromkeys(self.others, fmpq(0))) for p in polynomials)
        change, pair = next((change for change in changes if change.terms), None), None
        if change:
            point, (labels, chances) = point_off_zero(change, self.stable.inputs), self._sides()
            stable = tuple(Variable(n, (point[n],)) for n in self.stable.components)
            others = tuple(Variable(n, tuple(dict.fromkeys([point[n], fmpq(0)]))) for n in self.others)
            pair = Pair(Setting(stable, others, (labels,), [chances]), 0, 0, size(others) - 1, 0)
        return Examined(name, pair, lambda: list(map(polynomial_text, polynomials)), lambda: None)

    def _sides(self) -> tuple[Variable, list[Any]]:
        """The set N and its complement, with their chances: the classes, or the two sides of a coordinate's mean."""
        target = self.problem.task.family.target
        if self.covariance is None:
            return target[0], simplex("chance", 2)
        noisy = next((y for y, variance in zip(target, self.covariance.diagonal(), strict=True) if variance), None)
        if noisy is None:
            return Variable(target[0].name, ("its mean",)), [fmpq(1)]
        return Variable(noisy.name, ("above its mean", "below its mean")), [fmpq(1, 2)] * 2

    def _lost_direction(self, feature: AffineMap) -> Step | None:
        """Where no pair rules it out, a map is in I iff the kernel is constant along each direction that it ignores."""
        for direction in kernel(feature.lift[1:, 1:]).T:
            if not vanish(*(change := product(direction[None], self.law.weights[1:])[0])):
                moved = dict(zip(feature.inputs, map(str, direction), strict=True))
                sentence = f"{{map}} is the same at 0 and at {{x}}, but {self._f} differs by {{change}} between them."
                return Step("counterexample", sentence, {"map": feature.name, "x": moved, "change": list(change)})
        return None

    def minimiser(self, loss: LossName, is_perturbed: bool = False) -> Attempt:
        if self.covariance is None:
            setting = self._most_uncertain_point() if is_perturbed else self._one_point()
            at_a_point = minimiser(CrossEntropy(setting), is_perturbed, has_numbers=is_perturbed)
            return replace(at_a_point, trusted=(*at_a_point.trusted, _INTEGRATION))
        outcomes = self._outcomes()
        true = list(map(self._expected, outcomes))
        best, f = [true[0] + int(is_perturbed), *true[1:]], [unknown(f"f[{k}]") for k in range(len(true))]
        ours, theirs, least = (self._expected(_squared_distance(act, outcomes)) for act in (best, f, true))
        if not vanish(theirs - ours - _squared_distance(f, best)):
            sentence = "It has the risk {risk} in every domain, and the true f* has {rival}."
            found = Step("counterexample", sentence, {"risk": constant(ours), "rival": constant(least)})
            return Attempt(False, (), found) if constant(ours) > constant(least) else Attempt(None)
        identity = (
            "In b, given any (x₁, x₂), Y has the kernel's law. By its moments, E‖Y − f‖² − E‖Y − f*(x₁)‖² = "
            "‖f − f*(x₁)‖² for an unknown x₁ and an unknown value f. So R^b(f) − R^a(f*) = E_b‖f(X) − f*(X₁)‖², and "
            "R^a(f*) = {risk}."
        )
        steps = Step("product", PRODUCT), Step("identity", identity, {"risk": constant(ours), "best": self.law})
        return Attempt(True, (*steps, Step("inequality", INEQUALITY)), None, (_INTEGRATION,))

    def _one_point(self) -> Setting:
        """The classes at one x, with unknown chances."""
        labels, chances = self._sides()
        return Setting((), (), (labels,), [chances])

    def _most_uncertain_point(self) -> Setting:
        """Where f* has its highest risk: at even odds, unless the odds are the same everywhere."""
        odds = self.law.odds if vanish(*self.law.weights.flat) else fmpq(1)
        return replace(self._one_point(), kernel=[[1 / (1 + odds), odds / (1 + odds)]])

    def _outcomes(self) -> list[Formal]:
        """Y given an unknown x₁, with an unknown for each coordinate of its noise."""
        monomials = [(), *((f"x[{k}]",) for k in range(len(self.stable.inputs)))]
        return [collected(zip(monomials, w, strict=True)) + unknown(f"ε{k}") for k, w in enumerate(self.law.weights.T)]

    def _expected(self, polynomial: Formal) -> Formal:
        """Over the noise, which has mean 0 and the kernel's covariance. The degree in it is at most 2."""

        def term(monomial: tuple[str, ...], c: Any) -> tuple[tuple[str, ...], Any]:
            assert self.covariance is not None
            noise = tuple(int(name[1:]) for name in monomial if name[0] == "ε")
            moment = 1 if not noise else 0 if len(noise) == 1 else self.covariance[noise]
            return tuple(name for name in monomial if name[0] != "ε"), c * moment

        return collected(term(*pair) for pair in polynomial.terms.items())

    def three_steps(self, loss: LossName) -> Attempt:
        training, width = self.problem.training, 1 + len(self.stable.components)
        full = next((m for m in training.listed if rank(self.stable.applied(m.table)[:width, :width]) == width), None)
        at_a_point = self.minimiser(loss)
        if full is None or not at_a_point.holds or not training.is_invariant(self.stable):
            return Attempt(None)
        excess = theorems.excess_sentence(Square if loss == "square" else CrossEntropy).replace("Σ m(x₁)·", "Σ E_e ")
        covariance = self.stable.applied(full.table)[1:width, 1:width]
        if self.covariance is not None:
            mean = self.stable.applied(full.table)[:1, 1:width]
            covariance = covariance - product(mean.T, mean)
        first = (
            "A continuous w that is not f* differs from it on an open set. That has mass in "
            "{domain}, where X₁ has a non-singular covariance."
        )
        steps = [
            Step(
                "step-1",
                first,
                {
                    "domain": full.name,
                    "covariance" if self.covariance is not None else "class_covariance": covariance.tolist(),
                },
            ),
            Step("step-2", f"{excess}, by the identity of the lemma. That is above 0 unless w = f*."),
            Step(
                "step-3",
                f"The projection is in the class and in I_tr, so f* is feasible; {self._f} is {{best}}.",
                {"best": self.law},
            ),
        ]
        if not self.scenario.symbols:
            risks = {"train_risk": training.risk(self.law)}
            steps.append(Step("quantities", "f* has the training risk {train_risk}.", risks))
        minimisers = self.problem.bilevel()
        strays = (
            m
            for m in (minimisers.deciding if minimisers else ())
            if m.predictor.free_points or not vanish(*(m.predictor.weights - self.law.weights).flat)
        )
        stray = next(
            (Step("counterexample", "The solution with {map} is not f*.", {"map": m.map.name}) for m in strays), None
        )
        return Attempt(stray is None, tuple(steps), stray, (*at_a_point.trusted, _DENSITY))


def _squared_distance(first: Sequence[Formal], second: Sequence[Formal]) -> Formal:
    return total((a - b) * (a - b) for a, b in zip(first, second, strict=True))
