"""The algebra of the three steps of Theorems 1 and 2 on a finite space, for known or unknown training domains."""

from collections.abc import Sequence
from functools import cache
from itertools import combinations

from irm_symbolic.lemmas.formal import total, vanish
from irm_symbolic.lemmas.risks import Loss
from irm_symbolic.lemmas.settings import Domain, Setting, minors, stable_masses, without_x2

BY_LEMMA = "By Lemma {lemma}, a solution is w∘proj₁ for some w."
CONCLUSION = "So every solution is f*, which by Lemma {lemma} minimises the o.o.d. risk"


def excess_sentence(loss: type[Loss] | Loss) -> str:
    return f"Σ R^e(w∘proj₁) − Σ R^e(f*) = Σ m(x₁)·{loss.excess_text.format('w(x₁)', 'f*(x₁)')} for an unknown w"


def has_the_excess(loss: Loss, training: Sequence[Domain]) -> bool:
    """Step 2: the training risk of w exceeds that of f* by the excess at each x₁, times its training mass."""
    w, best = cache(lambda x1: loss.any_act(f"w[{x1}]")), cache(loss.best)
    risks = (loss.risk(domain, lambda x1, _: w(x1)) - loss.risk(domain, lambda x1, _: best(x1)) for domain in training)
    terms = (loss.excess(w(x1), best(x1)) * mass for x1, mass in stable_masses(*training).items())
    return vanish(total(risks) - total(terms))


def is_projection_invariant(setting: Setting, training: Sequence[Domain]) -> bool:
    """Step 3: on each fibre, any two of the domains give Y one law."""
    for first, second in combinations(map(without_x2, training), 2):
        for x1 in range(len(setting.kernel)):
            if not vanish(*minors(*([marginal[x1, y] for y in setting.labels] for marginal in (first, second)))):
                return False
    return True
