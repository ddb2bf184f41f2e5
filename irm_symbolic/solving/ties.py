"""The maps of least training risk, found with few comparisons: a finer map never does worse."""

from collections.abc import Callable, Sequence
from functools import cache, cmp_to_key
from typing import Any

from irm_symbolic.budget import checkpoint
from irm_symbolic.exact.reals import Real, compare
from irm_symbolic.model.findings import F, Minimiser
from irm_symbolic.symbols.traces import Field


def finest(features: Sequence[Any]) -> list[Any]:
    """Those that factor through no other, with one of each group of equivalent maps."""
    found: list[Any] = []
    for feature in sorted(features, key=lambda feature: -feature.fineness):
        checkpoint()
        if not any(feature.factors_through(other) for other in found):
            found.append(feature)
    return found


def by_risk(risk: Callable[[F], Real]) -> Callable[[F, F], int]:
    """The order of exact risks. They are not kept, since what computing one asks of the symbols must be recorded."""
    return lambda first, second: compare(risk(first), risk(second)) or 0


def best_of(
    features: Sequence[Any],
    fit: Callable[[Any], Minimiser[F]],
    order: Callable[[F, F], int],
    agree: Callable[[F, F], bool],
    field: Field,
) -> list[Minimiser[F]]:
    """`order` compares two training risks. `agree` says whether a coarser map's predictor ties with a finer one's.

    Each of the finest maps is compared with the leader alone, since how the others rank is of no account.
    """
    fitted = cache(fit)
    rivals = [fitted(feature) for feature in finest(features)]
    with field.at_the_sample():
        leader = min((rival.predictor for rival in rivals), key=cmp_to_key(order))
    best = [rival for rival in rivals if order(rival.predictor, leader) == 0]

    def is_tied(feature: Any) -> bool:
        checkpoint()
        above = (other for other in best if feature.factors_through(other.map))
        return any(agree(fitted(feature).predictor, other.predictor) for other in above)

    return [fitted(feature) for feature in features if is_tied(feature)]
