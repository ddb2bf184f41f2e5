"""An instance as the document of a scenario, with only the arrows and the changes that make a difference."""

from collections.abc import Sequence
from typing import Any

from irm_symbolic.exact.sums import multiple_text, sum_text
from irm_symbolic.search.instances import Instance, Layout, Row, Table
from irm_symbolic.search.options import Options


def draft(instance: Instance, options: Options) -> dict[str, Any]:
    layout, first = instance.layout, instance.train[0]
    names, is_box = layout.names, layout.domains == "box"
    far = instance.extra[0] if is_box else first
    model = {name: _definition(layout, k, first[k], far[k], True) for k, name in enumerate(names)}

    def changes(domain: Sequence[Table]) -> dict[str, Any]:
        moved = {n: _definition(layout, k, domain[k], domain[k]) for k, n in enumerate(names) if domain[k] != first[k]}
        return ({"t": 0} if is_box and far != first else {}) | moved

    document: dict[str, Any] = {"target": "Y", "model": model}
    document["train"] = {f"e{k}": changes(domain) for k, domain in enumerate(instance.train, 1)}
    if layout.domains == "stable":
        document["domains"] = {"stable": list(names[: layout.target])}
    elif far != first:
        document["domains"] = {"vary": {"t": [0, 1]}}
    elif instance.extra and not is_box:
        document["test"] = {"unseen": changes(instance.extra[0])}
    features = options.features
    if layout.cap is not None:
        features = {features: {"max_size" if features == "subsets" else "max_values": layout.cap}}
    asked = {"features": features, "loss": options.loss, "invariance": options.invariance}
    return document | {key: value for key, value in asked.items() if value != getattr(Options, key)}


def _definition(layout: Layout, variable: int, table: Table, far: Table, declares: bool = False) -> Any:
    """The table moves towards `far` as t goes from 0 to 1."""
    rows = [_blended(row, other) for row, other in zip(table, far, strict=True)]
    if layout.is_real:
        *slopes, intercept, variance = (entry for (entry,) in rows)
        pairs = zip(slopes, layout.names, strict=False)
        terms = [f"({c})*{name}" if isinstance(c, str) else multiple_text(c, name) for c, name in pairs if c]
        return sum_text([*terms, f"normal({intercept}, var={variance})"])
    by_key, size = dict(zip(layout.keys(variable), rows, strict=True)), layout.sizes[variable]
    given = [
        k for k in range(variable) if any(row != by_key[*key[:k], 0, *key[k + 1 :]] for key, row in by_key.items())
    ]
    if not given and size == 2:
        return f"bernoulli({rows[0][1]})"
    values = {"values": list(range(size))} if declares else {}
    if not given:
        return {**values, "table": rows[0]}
    keyed = {", ".join(str(key[k]) for k in given): row for key, row in by_key.items()}
    return {**values, "given": [layout.names[k] for k in given], "table": keyed}


def _blended(row: Row, far: Row) -> list[Any]:
    return [
        a if a == b else sum_text([*[str(a)] * bool(a), multiple_text(b - a, "t")])
        for a, b in zip(row, far, strict=True)
    ]
