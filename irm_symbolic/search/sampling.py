"""Random scenarios of a level. Half are then moved onto the set of measure zero where some map is invariant."""

from collections.abc import Iterator
from itertools import combinations, product
from math import prod
from random import Random

import numpy as np
from flint import fmpq

from irm_symbolic.exact.rationals import Array, objects
from irm_symbolic.search.instances import Domain, Instance, Layout, Row, Table
from irm_symbolic.search.levels import Level
from irm_symbolic.symbols.matrices import identity, solve, zeros
from irm_symbolic.symbols.matrices import product as matrix_product

_TRIES = 8


def samples(level: Level, count: int, seed: int) -> Iterator[tuple[Instance, bool]]:
    """Each with whether it was solved for. Its denominators can then be larger than the level's."""
    random = Random(f"{seed} {level}")
    for number in range(count):
        is_wanted = number % 2 == 1 and level.domains > 1
        attempts = (_solved(_drawn(level, random), random) for _ in range(_TRIES * is_wanted))
        found = next(filter(None, attempts), None)
        yield found or _drawn(level, random), found is not None


def _drawn(level: Level, random: Random) -> Instance:
    """Some draws avoid zeros, some ignore parents, and some change little: even draws would seldom do those."""
    layout, avoids_zeros, change = level.layout, random.random() < 0.5, random.choice([0.4, 0.7, 1])

    def row(variable: int, position: int) -> Row:
        rows = layout.rows(variable, position, level.denominator)
        return random.choice(([row for row in rows if all(row)] if avoids_zeros else []) or rows)

    def table(variable: int) -> Table:
        if layout.is_real:
            is_absent = [k <= variable and random.random() < 0.4 for k in range(layout.height(variable))]
            return tuple((fmpq(0),) if absent else row(variable, k) for k, absent in enumerate(is_absent))
        parents, rows = [k for k in range(variable) if random.random() < 0.75], dict[tuple[int, ...], Row]()
        return tuple(rows.setdefault(tuple(key[k] for k in parents), row(variable, 0)) for key in layout.keys(variable))

    first = tuple(map(table, range(len(layout.sizes))))
    extras = 0 if layout.domains == "stable" else 1 if layout.domains == "box" else random.randrange(2)
    others = [
        tuple(own if layout.is_shared(v) or random.random() > change else table(v) for v, own in enumerate(first))
        for _ in range(level.domains - 1 + extras)
    ]
    return Instance(layout, (first, *others[: level.domains - 1]), tuple(others[level.domains - 1 :]))


def _solved(instance: Instance, random: Random) -> Instance | None:
    """Make a random projection invariant, by moving each later training domain, or sometimes each later domain."""
    layout, domains = instance.layout, list(instance.domains)
    chosen = [v for v in range(len(layout.sizes)) if v != layout.target and random.random() < 0.5]
    for position in range(1, len(instance.train if random.random() < 0.7 else domains)):
        moved = (_moved_gaussian if layout.is_real else _moved)(layout, domains[0], domains[position], chosen, random)
        if moved is None:
            return None
        domains[position] = moved
    return instance.with_domains(domains)


def _moved(layout: Layout, first: Domain, domain: Domain, chosen: list[int], random: Random) -> Domain | None:
    """The minors between two domains' masses are linear in any one table of the second."""
    variable = random.choice([v for v in range(len(domain)) if not layout.is_shared(v)])
    shape, known = (len(domain[variable]), layout.sizes[variable]), _on_cells(layout, first, chosen)

    def with_table(entries: Array) -> Domain:
        return (*domain[:variable], tuple(map(tuple, entries.reshape(shape).tolist())), *domain[variable + 1 :])

    def errors(entries: Array) -> Array:
        masses, pairs = _on_cells(layout, with_table(entries), chosen), combinations(range(known.shape[1]), 2)
        return np.concatenate(
            [
                entries.reshape(shape).sum(1),
                *(known[:, j] * masses[:, k] - known[:, k] * masses[:, j] for j, k in pairs),
            ]
        )

    matrix = np.stack([errors(unit) for unit in identity(prod(shape))], axis=1)
    wanted = objects([fmpq(int(k < shape[0])) for k in range(len(matrix))])
    entries = _nearby(matrix, wanted, objects([p for row in domain[variable] for p in row]), random)
    return None if entries is None else with_table(entries)


def _on_cells(layout: Layout, domain: Domain, chosen: list[int]) -> Array:
    masses = zeros(*(layout.sizes[v] for v in (*chosen, layout.target)))
    chances = [fmpq(1)]
    for table in domain:
        chances = [chance * p for chance, row in zip(chances, table, strict=True) for p in row]
    for point, chance in zip(product(*map(range, layout.sizes)), chances, strict=True):
        masses[tuple(point[v] for v in (*chosen, layout.target))] += chance
    return masses.reshape(-1, layout.sizes[layout.target])


def _moved_gaussian(layout: Layout, first: Domain, domain: Domain, chosen: list[int], random: Random) -> Domain | None:
    """With the first domain's regression, the equations for the second are linear in its noise variances."""
    mixing, variances = _mixing(first), objects([table[-1][0] for table in first])
    covariance = matrix_product(mixing * variances, mixing.T)
    slopes = solve(covariance[np.ix_(chosen, chosen)], covariance[chosen][:, [layout.target]])
    assert slopes
    weights = identity(len(domain))[[layout.target]] - matrix_product(slopes.point.T, identity(len(domain))[chosen])
    residual = matrix_product(weights, _mixing(domain))[0]
    shared = identity(len(domain))[[v for v in range(len(domain)) if layout.is_shared(v)]]
    matrix = np.concatenate([_mixing(domain)[chosen] * residual, [residual * residual], shared])
    wanted = objects([*zeros(len(chosen)), matrix_product(weights, covariance, weights.T)[0, 0], *(shared @ variances)])
    found = _nearby(matrix, wanted, objects([table[-1][0] for table in domain]), random)
    if found is None:
        return None
    return tuple((*own[:-2], theirs[-2], (x,)) for own, theirs, x in zip(domain, first, found, strict=True))


def _mixing(domain: Domain) -> Array:
    """Each variable in terms of the noises."""
    mixing = identity(len(domain))
    for variable, table in enumerate(domain):
        for parent, (slope,) in enumerate(table[:variable]):
            mixing[variable] += mixing[parent] * slope
    return mixing


def _nearby(matrix: Array, wanted: Array, start: Array, random: Random) -> Array | None:
    """A solution without negative entries that keeps as many of `start`, chosen at random, as it can."""
    order = random.sample(range(len(start)), len(start))
    change = solve(matrix[:, order], (wanted - matrix @ start)[:, np.newaxis])
    if change is None:
        return None
    found = start.copy()
    found[order] += change.point[:, 0]
    return found if min(found) >= 0 else None
