"""The graph of a model and the lattice of its maps, laid out in layers."""

from collections.abc import Hashable, Mapping
from statistics import fmean
from typing import Any

import networkx as nx

from irm_symbolic.errors import printable, shorten
from irm_symbolic.model.scenario import Scenario
from irm_symbolic.publish.parts import Diagram, Edge, Look, Node
from irm_symbolic.report import phrases

_VARIABLES = 30
_LETTER, _PADDING, _GAP, _LAYER = 7.6, 22, 16, 72
_ROW = 900
_SHIFT = object()
_STANDINGS: dict[str, tuple[Look, str]] = {
    "true": ("strong", "✓ "),
    "spurious": ("dashed", "✗ "),
    "rejected": ("faint", ""),
}


def graph_diagram(graph: "nx.DiGraph[Any]", scenario: Scenario) -> Diagram:
    """A large one is cut down to the variables nearest to the target."""
    near = nx.multi_source_dijkstra_path_length(graph.to_undirected(), set(scenario.target))
    kept, total = sorted(graph, key=lambda name: near.get(name, len(graph)))[:_VARIABLES], len(graph)
    graph = nx.DiGraph(graph.subgraph(kept))
    looks: dict[Any, tuple[str, Look]] = {
        name: (
            shorten(name, 24),
            "strong" if name in scenario.target else "plain" if name in scenario.observed else "faint",
        )
        for name in scenario.model
        if name in graph
    }
    for name, shift in [(name, graph.nodes[name]["shift"]) for name in looks]:
        if shift:
            graph.add_edge(_SHIFT, name, is_dashed=shift == "test")
            looks[_SHIFT] = "shift", "source"
    caption = "The target has a thick border" + ", and hidden variables a dotted one" * any(
        look == "faint" for _, look in looks.values()
    )
    if _SHIFT in looks:
        caption += ". An arrow from “shift” marks a mechanism that differs between domains"
        caption += ": solid if in training, dashed if only elsewhere"
    trimmed = f" These are the {len(kept)} of {total} variables nearest to the target." * (len(kept) < total)
    return Diagram(*_laid_out(graph, looks), True, f"{caption}.{trimmed}")


def lattice_diagram(graph: "nx.DiGraph[Any]", is_all: bool) -> Diagram:
    looks: dict[Any, tuple[str, Look]] = {}
    for feature in sorted(graph, key=lambda feature: feature.name):
        look, mark = _STANDINGS[graph.nodes[feature]["standing"]]
        looks[feature] = mark + shorten(phrases.map_name(feature), 34), look
    caption = "A map factors through those that it is joined to above it. "
    caption += "Thick, with ✓: in I. Dashed, with ✗: only in I_tr. Dotted: in neither."
    return Diagram(
        *_laid_out(graph.reverse(), looks), False, caption + " Only some maps of each kind are shown." * (not is_all)
    )


def _laid_out(graph: "nx.DiGraph[Any]", looks: Mapping[Hashable, tuple[str, Look]]) -> tuple[list[Node], list[Edge]]:
    """Each node goes under the mean of its parents. A layer that is too wide takes several rows."""
    condensed, nodes, y = nx.condensation(graph), dict[Hashable, Node](), 0.0
    for generation in nx.topological_generations(condensed):
        layer = [node for node in looks if condensed.graph["mapping"][node] in generation]
        layer.sort(key=lambda node: fmean([nodes[p].x for p in graph.predecessors(node) if p in nodes] or [0]))
        widths = {node: _PADDING + _LETTER * len(printable(looks[node][0])) for node in layer}
        while layer:
            fitting = max(
                k for k in range(1, len(layer) + 1) if k == 1 or sum(widths[n] + _GAP for n in layer[:k]) <= _ROW
            )
            row, layer = layer[:fitting], layer[fitting:]
            x = -(sum(widths[node] + _GAP for node in row) - _GAP) / 2
            for node in row:
                nodes[node] = Node(printable(looks[node][0]), looks[node][1], x + widths[node] / 2, y, widths[node])
                x += widths[node] + _GAP
            y += _LAYER * (0.6 if layer else 1)
    order, placed = {node: k for k, node in enumerate(nodes)}, list(nodes.values())
    edges = sorted((order[a], order[b], data.get("is_dashed", False)) for a, b, data in graph.edges(data=True))
    return placed, [Edge(a, b, is_dashed, _control(placed[a], placed[b], placed)) for a, b, is_dashed in edges]


def _control(start: Node, end: Node, nodes: list[Node]) -> tuple[float, float]:
    """That of the least bent curve that passes behind no other node, if one does."""
    x, y = (start.x + end.x) / 2, (start.y + end.y) / 2
    if start.y == end.y:
        return x, y + (40 if start.x < end.x else -40)

    def hits(control: float) -> int:
        ts = [k / 24 for k in range(1, 24)]
        points = [
            ((1 - t) ** 2 * start.x + 2 * t * (1 - t) * control + t**2 * end.x, start.y + t * (end.y - start.y))
            for t in ts
        ]
        others = (node for node in nodes if node not in (start, end))
        return sum(any(abs(u - n.x) < n.width / 2 + 6 and abs(v - n.y) < 18 for u, v in points) for n in others)

    return min((x + side * step for step in range(0, 241, 30) for side in (1, -1)), key=hits), y
