"""The syntax tree of an equation. It is data: `evaluation` gives it a meaning, and nothing executes it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

from irm_symbolic.errors import Place
from irm_symbolic.model.variables import Value

FINITE_NOISE = ("bernoulli", "rademacher", "choice")


@dataclass(frozen=True, eq=False, slots=True)
class Constant:
    value: Value


@dataclass(frozen=True, eq=False, slots=True)
class Name:
    name: str


@dataclass(frozen=True, eq=False, slots=True)
class Call:
    """A function or an operator, applied. `if` takes the condition first, and `var=` is a named argument."""

    function: str
    arguments: tuple["Node", ...]


@dataclass(frozen=True, eq=False, slots=True)
class Comparison:
    """A chain such as `0 < X <= 2`, with one operator fewer than arguments."""

    operators: tuple[str, ...]
    arguments: tuple["Node", ...]


Node: TypeAlias = Constant | Name | Call | Comparison


def children(node: Node) -> tuple[Node, ...]:
    return node.arguments if isinstance(node, Call | Comparison) else ()


@dataclass(frozen=True, eq=False)
class Expression:
    """A tree, with the text and the place that it came from."""

    root: Node
    text: str
    place: Place

    def nodes(self) -> Iterator[Node]:
        pending = [self.root]
        while pending:
            yield (node := pending.pop())
            pending += reversed(children(node))

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(node.name for node in self.nodes() if isinstance(node, Name)))

    @property
    def is_random(self) -> bool:
        return self.calls(*FINITE_NOISE, "normal")

    def calls(self, *functions: str) -> bool:
        return any(isinstance(node, Call) and node.function in functions for node in self.nodes())

    def labels(self) -> Iterator[str]:
        """The quoted labels that can be its result."""
        pending = [self.root]
        while pending:
            match pending.pop():
                case Constant(str(text)):
                    yield text
                case Call("if", (_, *results)) | Call("choice", (*results,)):
                    pending += reversed(results)
