"""The statements for every kernel and every family of training domains, given only |X₁|, |X₂| and |Y|."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import combinations, product
from math import prod
from typing import Any

import numpy as np
from flint import fmpq

from irm_symbolic import limits
from irm_symbolic.budget import OutOfTimeError, checkpoint
from irm_symbolic.errors import Place, ScenarioError
from irm_symbolic.exact import smt
from irm_symbolic.lemmas import theorems
from irm_symbolic.lemmas.formal import Formal, simplex, terms_of, unknown, vanish
from irm_symbolic.lemmas.maps import conflict_over_6, pair_against
from irm_symbolic.lemmas.minimisers import minimiser
from irm_symbolic.lemmas.pairs import Pair, separated_points
from irm_symbolic.lemmas.results import CLAIMS, OUT_OF_TIME, Attempt, Shape, Statement, Step, Variant, Verification
from irm_symbolic.lemmas.risks import CrossEntropy, Loss, Square
from irm_symbolic.lemmas.settings import Setting, minors
from irm_symbolic.model.variables import Variable

_PLACE = Place("--shape")
_Z3 = "z3's decisions in the theory of the real numbers"
_LABELS = ", with any real numbers as the labels (for vectors, add over the coordinates)"
_FOR_MINIMISERS = "every kernel k, zeros included, every domain a of (6), and every predictor f"
_FOR_MAPS = "every kernel k, every family of training domains in (6), every class of maps, and every map in it"
_FOR_THEOREMS = (
    "every kernel k, every finite family of training domains in (6), every class of maps, and every solution"
)


def verify_shape(shape: Shape, variant: Variant | None) -> Verification:
    if len(shape) != 3 or min(shape) < 1:
        raise ScenarioError(
            _PLACE, "a shape is three whole numbers, each 1 or more.", "Give |X₁|,|X₂|,|Y|, as in 2,2,2."
        )
    limits.enforce(shape[2], limits.SHAPE_LABELS, _PLACE, "Y has {} labels", "Use fewer.")
    limits.enforce(prod(shape) * shape[1], limits.SHAPE_ENTRIES, _PLACE, "|X₁|·|X₂|²·|Y| is {}", "Use a smaller shape.")
    prover = _Prover(shape)
    proofs: dict[str, tuple[Callable[[], Attempt], str]] = {
        "lemma-3": (lambda: prover.minimiser(Square), _FOR_MINIMISERS + _LABELS),
        "lemma-4": (lambda: prover.factored, _FOR_MAPS),
        "lemma-5": (lambda: prover.minimiser(CrossEntropy), _FOR_MINIMISERS),
        "lemma-6": (lambda: prover.factored, _FOR_MAPS),
        "theorem-1": (lambda: prover.theorem(Square, 3), _FOR_THEOREMS + _LABELS),
        "theorem-2": (lambda: prover.theorem(CrossEntropy, 5), _FOR_THEOREMS),
        "converse-of-lemma-4": (prover.converse, _FOR_MAPS),
        "lemma-6-without-v": (prover.factoring_without_v, _FOR_MAPS),
        "perturbed-minimiser": (prover.perturbed, _FOR_MINIMISERS),
    }
    names: Sequence[str] = [variant] if variant else list(CLAIMS)
    return Verification(shape, tuple(Statement(name, _tried(proofs[name][0]), {}, proofs[name][1]) for name in names))


def _tried(proof: Callable[[], Attempt]) -> Attempt:
    try:
        checkpoint()
        return proof()
    except OutOfTimeError:
        return OUT_OF_TIME
    except smt.UndecidedError:
        return Attempt(None)


class _Prover:
    def __init__(self, shape: Shape) -> None:
        self.shape, self.minimiser = shape, cache(lambda loss: minimiser(loss(self.setting), has_numbers=False))

    @cached_property
    def setting(self) -> Setting:
        shape = self.shape
        x1, x2, y = ((Variable(n, tuple(map(fmpq, range(k)))),) for n, k in zip(("X1", "X2", "Y"), shape, strict=True))
        kernel = [simplex(f"k[{row}]", shape[2]) for row in range(shape[0])]
        return Setting(x1, x2, y, kernel, [[unknown(f"y[{k}]")] for k in range(shape[2])])

    @cached_property
    def factored(self) -> Attempt:
        count = self._pairs_that_refute(needs_v=True)
        if count is None:
            return Attempt(None)
        steps = (
            "A map that depends on X₂ tells some (x₁, x₂*) from (x₁, x₂**). The domains from g¹ and g² have mass only "
            "there, so these {points} choices cover every such map.",
            "For each of them and each y*, both domains lie in (6), as an identity in k.",
            "For each of them, z3 finds no kernel with (v) on which the two conditionals agree for every y*.",
            "So no such map is in I. By (i), none is in I_tr.",
        )
        kinds = ("pairs", "identity", "decision", "conclusion")
        return Attempt(
            True,
            tuple(Step(kind, text, {"points": count}) for kind, text in zip(kinds, steps, strict=True)),
            None,
            (_Z3,),
        )

    def _pairs_that_refute(self, needs_v: bool) -> int | None:
        """How many choices of points there are, if each has a pair that works for every kernel."""
        setting, choices = self.setting, list(separated_points(self.setting))
        for x1, first, second in choices:
            pairs = [Pair(setting, x1, first, second, y) for y in setting.labels]
            law = list(map(_real, setting.kernel[x1]))
            agree = [_real(minor) == 0 for pair in pairs for minor in minors(*pair.masses) if not vanish(minor)]
            is_inside = all(setting.contains(domain) for pair in pairs for domain in pair.domains)
            if (
                not is_inside
                or smt.solve([*(p >= 0 for p in law), *(p < 1 for p in law if needs_v), *agree]) is not None
            ):
                return None
        return len(choices)

    def theorem(self, kind: type[Loss], lemma: int) -> Attempt:
        """Step 2 is linear in the domain, so one unknown domain stands for any number. Step 3 compares two."""
        setting, loss = self.setting, kind(self.setting)
        domains = [setting.any_domain(name) for name in ("e", "d")]
        is_sound = theorems.has_the_excess(loss, domains[:1]) and theorems.is_projection_invariant(setting, domains)
        if not (is_sound and self.factored.holds and self.minimiser(kind).holds):
            return Attempt(None)
        steps = (
            Step("factor", theorems.BY_LEMMA, {"lemma": lemma + 1}),
            Step("step-1", "By (ii), the training mass m(x₁) is above 0 at each x₁."),
            Step(
                "step-2",
                f"{theorems.excess_sentence(loss)}. This was checked for one unknown domain, and both "
                "sides add over domains. It is above 0 unless w = f*.",
            ),
            Step("step-3", "The projection is invariant over any two unknown domains. By (iii), f* is feasible."),
            Step("conclusion", f"{theorems.CONCLUSION}.", {"lemma": lemma}),
        )
        return Attempt(True, steps, None, (*loss.trusted, _Z3))

    def factoring_without_v(self) -> Attempt:
        """A map of I that depends on X₂ refutes it, since training can be made to span (6)."""
        if (count := self._pairs_that_refute(needs_v=False)) is not None:
            return Attempt(
                True, (Step("pairs", "There are {points} ways to depend on X₂.", {"points": count}),), None, (_Z3,)
            )
        cells = np.arange(self.shape[0] * self.shape[1]).reshape(self.shape[:2])
        for setting in self._simple_settings():
            if (pair := pair_against(setting, cells)) and not conflict_over_6(setting, "{X1, X2}", cells):
                sentence = "With the law {law} at x₁ = 0 and {rest} elsewhere, {map} is in I. It depends on X₂."
                part = pair.step("{map} tells", {"map": "{X1, X2}"})
                return Attempt(
                    False,
                    (),
                    Step(
                        "counterexample",
                        sentence,
                        {"law": setting.kernel[0], "rest": setting.kernel[-1], "map": "{X1, X2}"},
                        (part,),
                        1,
                    ),
                )
        return Attempt(None)

    def converse(self) -> Attempt:
        if all(vanish(*minors(*laws)) for laws in combinations(self.setting.kernel, 2)):
            return Attempt(True, (Step("identity", "The kernel is the same at every x₁, as an identity."),))
        constant = np.zeros(self.shape[:2], dtype=np.intp)
        return self._first(
            Attempt(False, (), found) for s in self._simple_settings() if (found := conflict_over_6(s, "∅", constant))
        )

    def perturbed(self) -> Attempt:
        attempts = (minimiser(Square(setting), is_perturbed=True) for setting in self._simple_settings())
        return self._first(attempt for attempt in attempts if attempt.holds is False)

    @staticmethod
    def _first(refutations: Iterator[Attempt]) -> Attempt:
        return next(refutations, Attempt(None))

    def _simple_settings(self) -> Iterator[Setting]:
        """Kernels with one law at the first x₁ and one at the rest. Each law is uniform or certain."""
        labels = self.setting.labels
        laws = [[fmpq(1, len(labels))] * len(labels), *([fmpq(int(y == z)) for z in labels] for y in labels[:2])]
        for first, rest in product(laws, repeat=2):
            yield replace(
                self.setting, kernel=[first, *[rest] * (self.shape[0] - 1)], positions=[[fmpq(y)] for y in labels]
            )


def _real(polynomial: Formal) -> Any:
    import z3

    terms = (prod(map(z3.Real, monomial), start=z3.RealVal(str(c))) for monomial, c in terms_of(polynomial))
    return sum(terms, z3.RealVal(0))
