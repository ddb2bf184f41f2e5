"""Lemmas 3 and 5 on a finite space: f* minimises the o.o.d. risk."""

from collections.abc import Callable
from functools import cache

from irm_symbolic import limits
from irm_symbolic.exact.reals import Real, compare
from irm_symbolic.exact.supremum import Supremum, largest
from irm_symbolic.lemmas.formal import simplex, total, vanish
from irm_symbolic.lemmas.results import Attempt, Step
from irm_symbolic.lemmas.risks import Act, Loss
from irm_symbolic.lemmas.settings import stable_masses, without_x2
from irm_symbolic.model.variables import size

PRODUCT = "The product domain b has the law of (X₁, Y) of a, and an independent X₂ of any law q. It lies in (6)."
INEQUALITY = "That is 0 or more, which is inequality (13). So each risk of f* is matched by a risk of f."


def minimiser(loss: Loss, is_perturbed: bool = False, has_numbers: bool = True) -> Attempt:
    """The paper's proof, for an unknown domain a and an unknown predictor f. If it breaks, a refutation is sought."""
    setting, best = loss.setting, cache(loss.perturbed if is_perturbed else loss.best)
    a, q = setting.any_domain("a"), simplex("q", size(setting.others))
    b = {(x1, x2, y): mass * share for (x1, y), mass in without_x2(a).items() for x2, share in enumerate(q)}
    f, p = cache(lambda x1, x2: loss.any_act(f"f[{x1},{x2}]")), stable_masses(a)
    difference = loss.risk(b, f) - loss.risk(a, lambda x1, _: best(x1))
    terms = total(loss.excess(f(x1, x2), best(x1)) * (p[x1] * q[x2]) for x1, x2 in setting.points())
    if not (setting.contains(a) and setting.contains(b) and vanish(difference - terms)):
        broken = Step("identity", "The difference of the risks is not the sum that the proof needs.")
        return refuted(loss, best, (broken,)) if has_numbers else Attempt(None, (broken,))
    term = "At {x1}, f* is {best}."
    listed = range(min(len(setting.kernel), limits.LISTED_MAPS) * has_numbers)
    identity = Step(
        "identity",
        f"R^b(f) − R^a(f*) = Σ p(x₁)·q(x₂)·{loss.excess_text.format('f(x₁, x₂)', 'f*(x₁)')}. Both sides were expanded, "
        "and agree in all {monomials} monomials in {unknowns} unknowns.",
        {"monomials": len(terms.terms), "unknowns": len(terms.unknowns)},
        tuple(Step("term", term, {"x1": setting.x1(x1), "best": best(x1)}) for x1 in listed),
        len(setting.kernel) * has_numbers,
    )
    return Attempt(True, (Step("product", PRODUCT), identity, Step("inequality", INEQUALITY)), None, loss.trusted)


def highest_risk(loss: Loss, act: Callable[[int], Act]) -> Real:
    """The risk of a predictor that ignores X₂ is an average over x₁, so it is highest where X₁ is fixed."""
    return largest([Supremum(loss.number(act(x1), x1), True, ()) for x1 in range(len(loss.setting.kernel))]).value


def refuted(loss: Loss, claimed: Callable[[int], Act], steps: tuple[Step, ...]) -> Attempt:
    rival = highest_risk(loss, loss.best)
    risks = ((x1, loss.number(claimed(x1), x1)) for x1 in range(len(loss.setting.kernel)))
    if (found := next((pair for pair in risks if compare(pair[1], rival) == 1), None)) is None:
        return Attempt(None, steps)
    x1, risk = found
    sentence = "Where X₁ is fixed at {x1} it predicts {act}, with risk {risk}. The true f* never has more than {rival}."
    objects = {"x1": loss.setting.x1(x1), "act": claimed(x1), "risk": risk, "rival": rival}
    return Attempt(False, steps, Step("counterexample", sentence, objects | {"kernel": loss.setting.kernel[x1]}))
