"""Predictors f on a finite X. Each is stored over just the variables that it uses."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from irm_symbolic.budget import checkpoint
from irm_symbolic.exact.rationals import Array
from irm_symbolic.model.maps import narrowed, numbered, renumbered
from irm_symbolic.model.variables import Flags, Indices, Scope, lifted, shape
from irm_symbolic.symbols.elements import as_written, in_lowest_terms
from irm_symbolic.symbols.traces import Element, ratio

FREE = -1
"""In place of an act: no training domain reaches this point's cell, so w may be anything there."""


@dataclass(frozen=True, eq=False)
class Predictor:
    """A function from points to acts. An act is a point prediction or, under cross-entropy, a law of Y.

    `acts` has a row in lowest terms for each distinct act: a denominator, then the numerators.
    `choices` has the row, or `FREE`, for each point of the scope.
    """

    scope: Scope
    choices: Indices
    acts: Array

    @staticmethod
    def of(scope: Scope, cells: Indices, acts: Array) -> "Predictor":
        """In a form that equal functions share. `acts` has a row for each cell, all zero where it is free."""
        acts = in_lowest_terms(acts)
        distinct, _ = numbered(list(map(tuple, acts.tolist())))
        _, first = np.unique(distinct, return_index=True)
        return Predictor._canonical(scope, np.where(acts[:, 0] == 0, FREE, distinct)[cells], acts[first])

    @staticmethod
    def _canonical(scope: Scope, choices: Indices, acts: Array) -> "Predictor":
        choices, scope = narrowed(choices, scope)
        decided = choices != FREE
        result = np.full(len(choices), FREE)
        result[decided], first = renumbered(choices[decided])
        return Predictor(scope, result, acts[choices[decided][first]])

    @cached_property
    def _key(self) -> tuple[object, ...]:
        return self.scope, self.choices.tobytes(), as_written(self.acts)

    def __eq__(self, other: object) -> bool:
        return type(other) is Predictor and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key[:2])

    @property
    def free(self) -> Flags:
        return np.asarray(self.choices == FREE)

    @property
    def free_points(self) -> int:
        return int(np.count_nonzero(self.free))

    def choices_over(self, wider: Scope) -> Indices:
        return lifted(self.choices, self.scope, wider)

    def act(self, point: int) -> tuple[Element, ...] | None:
        """The prediction at a point of the scope, or None where it is free."""
        if self.choices[point] == FREE:
            return None
        denominator, *numerators = self.acts[self.choices[point]]
        return tuple(ratio(numerator, denominator) for numerator in numerators)

    def acts_over(self, wider: Scope) -> Array:
        """A row for each point, all zero where it is free."""
        padded = np.concatenate([self.acts, np.zeros((1, self.acts.shape[1]), dtype=object)])
        rows: Array = padded[self.choices_over(wider)]
        return rows

    def determining_scopes(self) -> Iterator[Scope]:
        """The parts of the scope whose values settle the act wherever it is not free."""

        def search(highest: Indices, lowest: Indices, kept: Scope, start: int) -> Iterator[Scope]:
            yield kept
            for axis in range(start, len(kept)):
                checkpoint()
                high, low = highest.max(axis), lowest.min(axis)
                if (high <= low).all():
                    yield from search(high, low, kept[:axis] + kept[axis + 1 :], axis)

        array = self.choices.reshape(shape(self.scope))
        return search(array, np.where(array == FREE, len(self.acts), array), self.scope, 0)

    def seen_through(self, scope: Scope) -> "Predictor":
        """The same acts as a function of a determining scope, which may leave fewer points free."""
        dropped = tuple(axis for axis, variable in enumerate(self.scope) if variable not in scope)
        if not dropped:
            return self
        choices = self.choices.reshape(shape(self.scope)).max(dropped).reshape(-1)
        return Predictor._canonical(tuple(v for v in self.scope if v in scope), choices, self.acts)

    def completed(self, act: Array) -> "Predictor":
        """The predictor that takes one act wherever this one is free."""
        return Predictor.of(self.scope, self.choices, np.concatenate([self.acts, [act]]))
