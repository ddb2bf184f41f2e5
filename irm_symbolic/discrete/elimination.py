"""Marginals of a domain by variable elimination, in integers or polynomials over one denominator."""

from collections.abc import Sequence
from functools import reduce
from math import prod
from typing import Any, NamedTuple

import networkx as nx
import numpy as np

from irm_symbolic import limits
from irm_symbolic.budget import checkpoint
from irm_symbolic.errors import Place
from irm_symbolic.exact.rationals import Array, objects
from irm_symbolic.model.domains import Domain, Mechanism
from irm_symbolic.model.variables import Scope, Variable, aligned, shape


class _Factor(NamedTuple):
    scope: Scope
    table: Array


def marginal(domain: Domain, scope: Scope, place: Place) -> tuple[Array, Any]:
    """P(scope) as numerators, with an axis for each variable, and their denominator."""
    mechanisms = relevant_mechanisms(domain, scope)
    factors = [_Factor(mechanism.scope, mechanism.weights) for mechanism in mechanisms]
    for variable in elimination_order(mechanisms, scope, place):
        touching = [factor for factor in factors if variable in factor.scope]
        factors = [factor for factor in factors if variable not in factor.scope] + [_sum_out(variable, touching)]
    return _product(factors, scope), prod(mechanism.denominator for mechanism in mechanisms)


def relevant_mechanisms(domain: Domain, scope: Scope) -> list[Mechanism]:
    """Those of the scope and its ancestors. All the others sum to 1."""
    ancestral = set().union(*nx.bfs_layers(domain.graph.reverse(copy=False), list(scope)))
    return [mechanism for variable, mechanism in domain.mechanisms.items() if variable in ancestral]


def elimination_order(mechanisms: Sequence[Mechanism], keep: Scope, place: Place) -> list[Variable]:
    """Each time, the hidden variable that leaves the smallest table. Refuses an order with too large a one."""
    neighbours: dict[Variable, set[Variable]] = {mechanism.variable: set() for mechanism in mechanisms}
    for mechanism in mechanisms:
        for variable in mechanism.scope:
            neighbours[variable] |= set(mechanism.scope) - {variable}

    def entries(variable: Variable) -> int:
        return prod(max(len(neighbour), 2) for neighbour in neighbours[variable])

    costs = {variable: entries(variable) for variable in neighbours if variable not in keep}
    order = []
    while costs:
        order.append(variable := min(costs, key=costs.__getitem__))
        what = "summing out the hidden variables needs a table of {} entries"
        limits.enforce(costs.pop(variable), limits.FACTOR_ENTRIES, place, what, "Observe fewer variables.")
        for neighbour in neighbours[variable]:
            neighbours[neighbour] = (neighbours[neighbour] | neighbours[variable]) - {neighbour, variable}
            if neighbour in costs:
                costs[neighbour] = entries(neighbour)
    return order


def _sum_out(variable: Variable, factors: list[_Factor]) -> _Factor:
    """One value at a time, so that the product with the variable still in it is never held."""
    scope = tuple(dict.fromkeys(v for factor in factors for v in factor.scope if v is not variable))
    layers = (_product([_layer(f, variable, k) for f in factors], scope).reshape(-1) for k in range(len(variable)))
    return _Factor(scope, reduce(np.add, layers).reshape(shape(scope)))


def _layer(factor: _Factor, variable: Variable, position: int) -> _Factor:
    scope = tuple(other for other in factor.scope if other is not variable)
    return _Factor(scope, factor.table.take([position], factor.scope.index(variable)).reshape(shape(scope)))


def _product(factors: list[_Factor], scope: Scope) -> Array:
    """Small tables first, so that few multiplications are made at full size."""
    result = objects([1]).reshape([1] * (len(scope) + 1))  # The spare axis keeps numpy from unwrapping a scalar.
    for position, factor in enumerate(sorted(factors, key=lambda factor: factor.table.size)):
        checkpoint()
        table = aligned(factor.table, factor.scope, scope)[np.newaxis]
        result = result * table if position else table
    return result.reshape(shape(scope))
