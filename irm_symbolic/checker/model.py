"""What finite and Gaussian problems share. A domain is a table of rationals in which every risk is linear."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import product
from typing import Any, TypeAlias

from irm_symbolic.checker.polynomials import Box, End, Polynomial, Terms
from irm_symbolic.checker.reading import Node, spend
from irm_symbolic.checker.values import Value

Rows: TypeAlias = Sequence[Sequence[Fraction]]
Candidate: TypeAlias = tuple[str, Any]
"""A map with its name. The name is empty in the classes whose maps have none."""
_DOMAINS = {"listed": (), "stable": ("stable", "kernel"), "vary": ("vary", "changes")}
_FEATURES = {"subsets": ("max_size",), "all": ("max_values",), "linear": ("grid", "rank"), "maps": ("maps",)}


@dataclass(frozen=True)
class Table:
    rows: Rows

    def __add__(self, other: "Table") -> "Table":
        return Table([list(map(Fraction.__add__, a, b)) for a, b in zip(self.rows, other.rows, strict=True)])

    def __mul__(self, factor: Fraction | int) -> "Table":
        return Table([[entry * factor for entry in row] for row in self.rows])


def added(tables: Iterable[Table]) -> Table:
    first, *others = tables
    return sum(others, first)


class Model(ABC):
    """`varying` has a table for each monomial of the box, over `denominator`. It is empty if there is no box.

    `assumed` has the parts of the kernel of (6) that no listed domain shows, in words.
    """

    def __init__(self, problem: Node) -> None:
        self.problem, self.variables = problem, problem["variables"].entries()
        self.target = problem["target"].names(self.variables)
        self.observed = problem["observed"].names(set(self.variables) - set(self.target))
        self.by_mean = problem["invariance"].text(("distribution", "mean")) == "mean"
        self.kind = problem["domains"]["kind"].text(_DOMAINS)
        problem["domains"].entries(("kind", *_DOMAINS[self.kind]))
        problem["features"].entries(("kind", *_FEATURES[problem["features"]["kind"].text(_FEATURES)]))
        self.assumed: list[str] = []
        self.stable = problem["domains"]["stable"].names(set(self.observed)) if self.kind == "stable" else []
        self.box = Box(problem["domains"]["vary"].entries() if self.kind == "vary" else {})
        problem["domains"].require(self.box.names or self.kind != "vary", "varies nothing")
        self.train = list(problem["train"].entries())
        listed = [*problem["train"].entries().items(), *problem["test"].entries().items()]
        problem.require(self.target and self.train, "needs a target and a training domain")
        problem.require(len(dict(listed)) == len(listed), "has two domains of one name")
        self.prepare()
        self.listed = {name: added(self._tables(changes, Box({}))[0].values()) for name, changes in listed}
        self.varying, self.denominator = (
            self._tables(problem["domains"]["changes"], self.box) if self.box.names else ({}, {})
        )
        self.training = [self.listed[name] for name in self.train]
        self.spanning: list[Table] = [*self.listed.values(), *self.varying.values()]

    def _tables(self, changes: Node, box: Box) -> tuple[Terms, Terms]:
        """The mechanisms of `model` with some replaced, parents first, and then the table that they give."""
        waiting = self.problem["model"].entries(self.variables) | changes.entries()
        changes.require(len(waiting) == len(self.variables), "names a variable that the model lacks")
        mechanisms: dict[str, Node] = {}
        while waiting:
            spend(len(waiting) * 10)
            ready = {v: m for v, m in waiting.items() if set(m["parents"].names(self.variables)) <= mechanisms.keys()}
            changes.require(ready, "makes a cycle")
            mechanisms, waiting = mechanisms | ready, {v: m for v, m in waiting.items() if v not in ready}
        needed = {*self.observed, *self.target}
        for name, mechanism in reversed(mechanisms.items()):
            needed.update(mechanism["parents"].names() if name in needed else ())
        entries, denominator = self.joint({v: m for v, m in mechanisms.items() if v in needed}, box)
        monomials = {monomial for row in entries for entry in row for monomial in entry.terms}
        spend(len(monomials) * len(entries) * len(entries[0]))
        scale = 1 if box.names else 1 / denominator.terms[()]
        tables = {m: Table([[e.terms.get(m, Fraction()) * scale for e in row] for row in entries]) for m in monomials}
        return tables, denominator.terms

    @staticmethod
    def non_negative(node: Node, box: Box) -> Polynomial:
        polynomial = box.polynomial(node)
        node.require(
            box.is_non_negative({m: Value.of(c) for m, c in polynomial.terms.items()}), "is not proved to be 0 or more"
        )
        return polynomial

    def divisor(self, mechanism: Node, box: Box) -> Polynomial:
        denominator = self.non_negative(mechanism["denominator"], box)
        mechanism.require(denominator.terms, "has a denominator of 0")
        return denominator

    def grid(self) -> tuple[Rows, int]:
        """The rows that the matrices of a linear class can have, and how many they can have."""
        features = self.problem["features"]
        entries, rank = [entry.rational() for entry in features["grid"].items()], features["rank"].whole()
        features.require(entries and rank, "has no matrices")
        spend(len(entries) ** len(self.observed) * 10)
        return list(product(entries, repeat=len(self.observed))), max(min(rank, len(self.observed)), 1)

    @abstractmethod
    def prepare(self) -> None:
        """Read what only this kind has."""

    @abstractmethod
    def joint(self, mechanisms: dict[str, Node], box: Box) -> tuple[list[list[Polynomial]], Polynomial]: ...

    @abstractmethod
    def candidates(self) -> tuple[int, list[Candidate]]:
        """The size of the class, and I_tr."""

    @abstractmethod
    def is_invariant(self, feature: Any) -> bool:
        """Over all of E."""

    @abstractmethod
    def conditions(self) -> dict[str, bool | None]:
        """(ii) to (v), under (6). It also checks that the listed domains lie in (6)."""

    @abstractmethod
    def fit(self, feature: Any | None) -> Hashable:
        """The predictor of least training risk on a map, or on all of X. It is marked wherever it is free."""

    @abstractmethod
    def predictor(self, node: Node) -> Hashable: ...

    @abstractmethod
    def risk(self, predictor: Any, table: Table) -> Value:
        """Infinite if the table reaches a part on which the predictor is free."""

    @abstractmethod
    def under_the_kernel(self, predictor: Any | None) -> Value:
        """The o.o.d. risk under (6). With no predictor, the highest Bayes risk of a domain of (6)."""

    @abstractmethod
    def bayes_risk(self, parts: Sequence[tuple[Fraction, Terms, Terms]]) -> Value:
        """A lower bound on (2) from a mixture. Each domain is expanded around its point, over a denominator."""

    def around(self, point: Sequence[End]) -> tuple[Terms, Terms]:
        tables, denominator = self.box.expanded([self.varying, self.denominator], point)
        return tables, {monomial: c for monomial, c in denominator.items() if c}
