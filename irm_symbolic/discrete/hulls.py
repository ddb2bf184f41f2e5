"""A set of listed domains, with or without a parameter box. The training domains are one."""

from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np

from irm_symbolic.budget import checkpoint
from irm_symbolic.discrete.joints import Marginals, summed
from irm_symbolic.discrete.parametric import Parametric
from irm_symbolic.discrete.predictions import FinitePredictions
from irm_symbolic.discrete.sets import DomainSet, Task
from irm_symbolic.discrete.spans import is_refuted, off_line, on_one_line, sketch
from irm_symbolic.exact.boxes import sample_points
from irm_symbolic.exact.rationals import Array
from irm_symbolic.model.findings import Member, Minimum, WorstCase
from irm_symbolic.model.graphs import ShiftGraph
from irm_symbolic.model.maps import FeatureMap, Projection
from irm_symbolic.model.predictors import Predictor
from irm_symbolic.model.variables import Flags, Indices, Scope, shape
from irm_symbolic.solving.certificates import Certifier
from irm_symbolic.solving.exchange import Exchange
from irm_symbolic.solving.sites import Sites
from irm_symbolic.symbols.elements import all_zero

_ANCHORS = 12


class Hull(DomainSet):
    def __init__(self, task: Task, listed: Sequence[Marginals], parametric: Parametric | None = None) -> None:
        domains = [marginals.domain for marginals in listed] + ([parametric.domain] if parametric else [])
        super().__init__(task, ShiftGraph.of([domain.mechanisms for domain in domains], task.family.target))
        self.listed, self.parametric = listed, parametric
        self.sites = Sites(FinitePredictions(task.loss, task.family.observed), listed, parametric)
        self._solver = Certifier(self.sites) if self.field.symbols else Exchange(self.sites)

    def generators(self, scope: Scope) -> list[Array]:
        coefficients = self.parametric.joint(scope).coefficients.values() if self.parametric else ()
        return [*(marginals[scope].mass for marginals in self.listed), *coefficients]

    def on_cells(self, feature: FeatureMap) -> list[Array]:
        cells = feature.cells
        return [summed(table, cells, int(cells.max()) + 1) for table in self.generators(feature.scope)]

    def varying_cell(self, feature: FeatureMap) -> int | None:
        varying = off_line(map(self.task.signature, self.on_cells(feature)))
        return int(varying.argmax()) if varying.any() else None

    def is_invariant(self, feature: FeatureMap) -> bool:
        if not self.field.symbols:
            return super().is_invariant(feature)
        is_separated = self.graph is not None and self.graph.separates(feature.variables)
        return is_separated or on_one_line(map(self.task.signature, self.on_cells(feature)))

    def invariant_subsets(self, masks: Indices) -> Flags:
        """The graph proves what it can, single cells refute what they can, and arithmetic decides the rest."""
        observed = self.task.family.observed
        invariant = self.graph.separating_subsets(observed)[masks] if self.graph else np.zeros(len(masks), bool)
        open_cases = ~invariant
        refutations = self._refutations()
        while open_cases.any() and (refuted := next(refutations, None)) is not None:
            open_cases &= ~refuted[masks]
        for position in np.flatnonzero(open_cases):
            invariant[position] = self.varying_cell(Projection(self.task.subset(masks[position]))) is None
        return invariant

    def _refutations(self) -> Iterator[Flags]:
        """For each of a few points: the subsets whose cell around that point is proved not invariant."""
        observed = self.task.family.observed
        words = sketch([self.task.signature(table) for table in self.generators(observed)])
        random = np.random.default_rng(0)
        pools = [np.flatnonzero(flags) for flags in (is_refuted(words), words.any(0)) if flags.any()]
        for attempt in range(_ANCHORS if pools else 0):
            checkpoint()
            anchor = np.unravel_index(random.choice(pools[attempt % len(pools)]), (1, *shape(observed)))
            cells = words.reshape(4, *shape(observed))
            for axis in range(1, cells.ndim):
                cells = np.stack([cells.sum(axis), cells.take(anchor[axis], axis)], axis)
            yield is_refuted(cells.reshape(4, -1, order="F"))

    def probes(self, scope: Scope, cell: Flags) -> Iterator[tuple[Member, Array]]:
        for sites in (self.listed, sample_points(self.parametric.box) if self.parametric else ()):
            for site in sites:
                if joint := self.sites.joint(site, scope):
                    yield self.sites.member(site), joint.mass[cell].sum(0)

    def reaches(self, scope: Scope) -> Flags:
        if self.field.symbols:
            return np.array([not all_zero(row) for row in np.concatenate(self.generators(scope), axis=1)])
        return np.asarray(reduce(np.logical_or, ((table != 0).any(1) for table in self.generators(scope))))

    def minimum(self, rivals: Sequence[Predictor]) -> Minimum:
        return self._solver.minimum(rivals)

    def beaten(self, rivals: Sequence[Predictor]) -> list[bool | None]:
        return self._solver.beaten(rivals)

    def _worst_case(self, predictor: Predictor) -> WorstCase:
        return self.sites.worst_case(predictor)
