"""Seeded draws from the listed domains, a block of rows at a time."""

import math
from collections.abc import Iterator
from typing import Any, cast

import networkx as nx
import numpy as np
from flint import fmpq
from numpy.typing import NDArray

from irm_symbolic.budget import checkpoint
from irm_symbolic.exact.rationals import Array
from irm_symbolic.exact.sums import Sum
from irm_symbolic.formats.cells import spelled
from irm_symbolic.model.domains import Domain, Family
from irm_symbolic.model.gaussians import GaussianDomain, GaussianFamily, gaussian_family_of
from irm_symbolic.model.scenario import Scenario
from irm_symbolic.model.tabulation import family_of
from irm_symbolic.model.variables import Indices, Scope, Variable, shape

_BLOCK = 50_000
_BITS = 62
_Columns = dict[Variable, NDArray[Any]]


def drawn(scenario: Scenario, rows: int, seed: int) -> Iterator[tuple[str, ...]]:
    """The cells of the domain, X and Y. A domain's rows do not depend on those of the others."""
    family: Any = family_of(scenario) if scenario.kind == "finite" else gaussian_family_of(scenario)
    for position, domain in enumerate(family.listed):
        random = np.random.default_rng([seed, position])
        draw = _Finite(family, domain) if isinstance(domain, Domain) else _Gaussian(family, domain)
        for start in range(0, rows, _BLOCK):
            checkpoint()
            columns = draw(random, count := min(_BLOCK, rows - start))
            cells = (columns[variable].tolist() for variable in family.observed + family.target)
            yield from zip([spelled(domain.name)] * count, *cells, strict=True)


class _Finite:
    """Chances are rounded to multiples of 2⁻⁶², and one of 0 stays 0. Data is drawn with replacement."""

    def __init__(self, family: Family, domain: Domain) -> None:
        whole = domain.mechanisms[family.target[0]]
        ordered = [domain.mechanisms[variable] for variable in nx.topological_sort(domain.graph)]
        self.steps: list[tuple[Scope, Scope, NDArray[np.int64]]]
        if family.is_empirical:
            self.steps = [((), whole.scope, _thresholds(whole.weights.reshape(1, -1)))]
        else:
            self.steps = [
                (m.parents, (m.variable,), _thresholds(m.weights.reshape(-1, len(m.variable)))) for m in ordered
            ]
        self.cells = {v: np.array(list(map(spelled, v.values)), dtype=object) for v in family.observed + family.target}

    def __call__(self, random: np.random.Generator, count: int) -> _Columns:
        positions: dict[Variable, Indices] = {}
        for parents, scope, thresholds in self.steps:
            rows = np.ravel_multi_index([positions[parent] for parent in parents], shape(parents)) if parents else 0
            chance, low = random.integers(1 << _BITS, size=count), np.zeros(count, dtype=np.intp)
            for step in (1 << k for k in reversed(range(thresholds.shape[1].bit_length()))):
                low += step * (thresholds[rows, np.minimum(low + step, thresholds.shape[1]) - 1] <= chance)
            positions |= zip(scope, np.unravel_index(low, shape(scope)), strict=True)
        return {variable: cells[positions[variable]] for variable, cells in self.cells.items()}


def _thresholds(weights: Array) -> NDArray[np.int64]:
    totals = weights.cumsum(1)
    return np.asarray(totals * (1 << _BITS) // totals[:, -1:], dtype=np.int64)


class _Gaussian:
    def __init__(self, family: GaussianFamily, domain: GaussianDomain) -> None:
        self.family, self.domain = family, domain

    def __call__(self, random: np.random.Generator, count: int) -> _Columns:
        values: _Columns = {}
        family, label = self.family, self.family.target[0] if self.family.classes else None
        for variable, mechanism in self.domain.mechanisms.items():
            constant, variance, *slopes = (
                float(Sum(cast("fmpq", x)))
                for x in (mechanism.constant, mechanism.variance, *mechanism.slopes.values())
            )
            if variable is label:
                values[variable] = (random.random(count) < constant).astype(int)
            else:
                effects = (slope * values[parent] for slope, parent in zip(slopes, mechanism.slopes, strict=True))
                values[variable] = sum(effects, constant + math.sqrt(variance) * random.normal(size=count))
        classes = np.array(list(map(spelled, family.classes or ())), dtype=object)
        return {
            v: classes[values[v]] if v is label else np.char.mod("%.10g", values[v])
            for v in family.observed + family.target
        }
