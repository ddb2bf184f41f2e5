"""The values of the parameters in one listed domain, or over the box."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import networkx as nx
from flint import fmpq

from irm_symbolic.errors import ScenarioError, nearest, quote
from irm_symbolic.exact.boxes import Box, Point, Range
from irm_symbolic.exact.functions import RationalFunction, Scalar
from irm_symbolic.model.evaluation import Evaluator, located
from irm_symbolic.model.expressions import Expression
from irm_symbolic.model.operations import number, scalar
from irm_symbolic.model.scenario import Changes, Definition, Scenario, Vary


@dataclass(frozen=True, eq=False)
class Setting:
    """The definitions and parameters in force somewhere. `where` opens a sentence about that place."""

    where: str
    definitions: Mapping[str, Definition]
    parameters: Mapping[str, Expression]
    remedy: str
    ranges: Mapping[str, Range] = field(default_factory=dict)

    @staticmethod
    def of_domain(scenario: Scenario, changes: Changes) -> "Setting":
        return Setting(
            f"in domain {quote(changes.name)}, ",
            {**scenario.model, **changes.definitions},
            {**scenario.parameters, **changes.parameters},
            "Set it in that domain or under `parameters`.",
        )

    @staticmethod
    def of_box(scenario: Scenario, vary: Vary) -> "Setting":
        parameters = {name: value for name, value in scenario.parameters.items() if name not in vary.ranges}
        remedy = "Give it a range under `vary` or a value under `parameters`."
        return Setting("in the box of `vary`, ", scenario.model, parameters, remedy, vary.ranges)

    @staticmethod
    def outside_domains(scenario: Scenario) -> "Setting":
        """For maps and predictors, which are the same in every domain."""
        return Setting("", scenario.model, scenario.parameters, "Give it a value under `parameters`.")

    @property
    def box(self) -> Box:
        return tuple(span.interval for span in self.ranges.values())

    def evaluator(self) -> Evaluator:
        return Evaluator(self.box, self._describe)

    def _describe(self, point: Point) -> str:
        values = (span.value(t) for span, t in zip(self.ranges.values(), point, strict=True))
        texts = (text if len(text := repr(value)) < 20 else f"about {float(value):.6g}" for value in values)
        return ", ".join(f"{name} = {text}" for name, text in zip(self.ranges, texts, strict=True))

    @cached_property
    def _dependencies(self) -> "nx.DiGraph[str]":
        graph: nx.DiGraph[str] = nx.DiGraph()
        graph.add_nodes_from([*self.ranges, *self.parameters])
        graph.add_edges_from((name, used) for name, value in self.parameters.items() for used in value.names)
        if not nx.is_directed_acyclic_graph(graph):
            cycle = [name for name, _ in nx.find_cycle(graph)]
            raise ScenarioError(
                self.parameters[cycle[0]].place,
                f"{self.where}the parameters are defined in a cycle: {' → '.join([*cycle, cycle[0]])}.",
                "Give one of them a plain number.",
            )
        return graph

    def needed_by(self, expressions: Iterable[Expression]) -> set[str]:
        """The bound parameters that the expressions name, directly or through other parameters."""
        direct = {name for expression in expressions for name in expression.names if name in self._dependencies}
        return direct.union(*(nx.descendants(self._dependencies, name) for name in direct))

    def values_for(self, expressions: Iterable[Expression]) -> dict[str, Scalar]:
        """The value of every parameter that the expressions need."""
        expressions = list(expressions)
        for expression in expressions:
            self._require_bound(expression)
        return self.values_of(self.needed_by(expressions))

    def constants_for(self, expressions: Iterable[Expression]) -> dict[str, fmpq]:
        return {name: number(value) for name, value in self.values_for(expressions).items()}

    def values_of(self, needed: set[str]) -> dict[str, Scalar]:
        values: dict[str, Scalar] = {
            name: span.parameter(RationalFunction.variable(axis, len(self.ranges)))
            for axis, (name, span) in enumerate(self.ranges.items())
            if name in needed
        }
        derived = [n for n in nx.topological_sort(self._dependencies) if n in needed and n in self.parameters]
        for name in derived:
            self._require_bound(self.parameters[name])
        for name in reversed(derived):
            with located(self.parameters[name].place, lambda: self.where):
                values[name] = scalar(self.evaluator().value(self.parameters[name].root, values))
        return values

    def _require_bound(self, expression: Expression) -> None:
        known = [*self.definitions, *self.parameters, *self.ranges]
        for name in expression.names:
            if name not in self.definitions and name not in self.parameters and name not in self.ranges:
                guess = nearest(name, known)
                raise ScenarioError(
                    expression.place,
                    f"{self.where}the parameter {quote(name)} is unbound: it is not a variable and has no value.",
                    f"{guess} " * guess.startswith("Did") + f"{self.remedy} A label needs quotes: '{name}'.",
                )
