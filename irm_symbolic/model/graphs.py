"""The graph of a set of domains, with one more node D that points at every mechanism that shifts."""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

import networkx as nx
import numpy as np

from irm_symbolic.budget import checkpoint
from irm_symbolic.model.variables import Flags, Scope, Variable

SHIFT = Variable("D", ())
OpenPath: TypeAlias = tuple[str, ...]
"""Names and arrows in turn, from D to a target: ("D", "→", "colour", "←", "Y")."""


class Arrows(Protocol):
    """What the graph needs of a mechanism."""

    @property
    def parents(self) -> Scope: ...

    def is_same(self, other: Any) -> bool: ...


@dataclass(frozen=True, eq=False)
class ShiftGraph:
    dag: "nx.DiGraph[Variable]"
    target: Scope

    @staticmethod
    def of(domains: Sequence[Mapping[Variable, Arrows]], target: Scope) -> "ShiftGraph | None":
        """None if the domains' arrows form a cycle together: d-separation then proves nothing."""
        dag: nx.DiGraph[Variable] = nx.DiGraph()
        for mechanisms in domains:
            for variable, mechanism in mechanisms.items():
                dag.add_node(variable)
                dag.add_edges_from((parent, variable) for parent in mechanism.parents)
        dag.add_node(SHIFT)
        for variable, first in domains[0].items():
            if not all(mechanisms[variable].is_same(first) for mechanisms in domains):
                dag.add_edge(SHIFT, variable)
        return ShiftGraph(dag, target) if nx.is_directed_acyclic_graph(dag) else None

    def separates(self, names: Sequence[str] | None) -> bool:
        """Whether a map is a projection on variables that d-separate D from the target."""
        return names is not None and self.open_path(names) is None

    def open_path(self, names: Sequence[str] | None) -> OpenPath | None:
        """A shortest path from D to the target that these variables leave open, if there is one."""
        if names is None:
            return None
        given = {node for node in self.dag if node.name in names and node is not SHIFT}
        opens_collider = given.union(*(nx.ancestors(self.dag, variable) for variable in given))
        queue: deque[tuple[Variable, OpenPath]] = deque([(SHIFT, ("←", SHIFT.name))])
        seen = set()
        while queue:
            node, path = queue.popleft()
            if node in self.target:
                return path[1:]
            steps = [] if node in given else [("→", child) for child in self.dag.successors(node)]
            if node in opens_collider if path[-2] == "→" else node not in given:
                steps += [("←", parent) for parent in self.dag.predecessors(node) if parent is not SHIFT]
            for arrow, neighbour in steps:
                if (arrow, neighbour) not in seen:
                    seen.add((arrow, neighbour))
                    queue.append((neighbour, (*path, arrow, neighbour.name)))
        return None

    def separating_subsets(self, observed: Scope) -> Flags:
        """Which subsets d-separate D from the target, indexed by bit mask, with bit i for `observed[i]`.

        This is Bayes-ball (Shachter, 1998) for all subsets at once: each node holds the set of subsets under
        which the ball reaches it, as one integer of 2^d bits.
        """
        subsets = np.arange(1 << len(observed))
        given = dict.fromkeys(self.dag, 0)
        given |= {variable: _packed((subsets >> bit & 1) == 1) for bit, variable in enumerate(observed)}
        from_parent, from_child = dict.fromkeys(self.dag, 0), dict.fromkeys(self.dag, 0)
        from_child[SHIFT] = (1 << len(subsets)) - 1
        pending = deque([SHIFT])
        while pending:
            checkpoint()
            node = pending.popleft()
            down = (from_parent[node] | from_child[node]) & ~given[node]
            up = (from_child[node] & ~given[node]) | (from_parent[node] & given[node])
            for ball, arrivals, neighbours in ((down, from_parent, self.dag.succ), (up, from_child, self.dag.pred)):
                for neighbour in neighbours[node]:
                    if ball & ~arrivals[neighbour]:
                        arrivals[neighbour] |= ball
                        pending.append(neighbour)
        reached = 0
        for variable in self.target:
            reached |= from_parent[variable] | from_child[variable]
        packed = np.frombuffer(reached.to_bytes(len(subsets) // 8 + 1, "little"), dtype=np.uint8)
        return np.asarray(np.unpackbits(packed, count=len(subsets), bitorder="little") == 0)


def _packed(flags: Flags) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")
