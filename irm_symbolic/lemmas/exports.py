"""The paper's pair of domains as the document of a finite scenario, on which `check` rules the map out."""

from collections.abc import Sequence
from typing import Any

from flint import fmpq

from irm_symbolic.lemmas.formal import Formal
from irm_symbolic.lemmas.maps import Examined
from irm_symbolic.lemmas.pairs import Pair
from irm_symbolic.model.variables import Scope, Variable, label, names, size, values_at


def pair_document(feature: Examined | None, pair: Pair) -> dict[str, Any]:
    setting = pair.setting
    model = {
        v.name: table_document(v, (), [_certain(v, x)])
        for v, x in zip(setting.stable, values_at(setting.stable, pair.x1), strict=True)
    }
    parameters: dict[str, str] = {}
    if isinstance(setting.kernel[0][0], Formal):  # A class-conditional chance is irrational, and any will do.
        taken = [*names(setting.stable + setting.others + setting.target), *(feature.constants if feature else ())]
        parameters[chance := "_".join(["chance", *(name for name in taken if name.startswith("chance"))])] = "(0, 1)"
        model[setting.target[0].name] = table_document(setting.target[0], (), [[chance, "rest"]])
    else:
        model |= kernel_tables(setting.stable, setting.target, setting.kernel)
    a, b = (
        {
            v.name: table_document(
                v, setting.target, [_certain(v, values_at(setting.others, x2)[k]) for _, x2, _ in domain]
            )
            for k, v in enumerate(setting.others)
        }
        for domain in pair.domains
    )
    name, components = (
        (feature.name, feature.components) if feature and feature.components else ("X2", names(setting.others))
    )
    if feature:
        parameters |= {
            key: str(value) for key, value in feature.constants.items() if any(key in text for text in components)
        }
    return {
        "title": f"Two domains of equation (6) that rule out {name}",
        "target": list(names(setting.target)),
        **({"parameters": parameters} if parameters else {}),
        "model": model | a,
        "train": {"a": {}, "b": b},
        "domains": {"stable": list(names(setting.stable))},
        "features": {"maps": {name: list(components)}},
        "expect": {"invariances.train.maps": []},
    }


def kernel_tables(stable: Scope, target: Scope, kernel: Sequence[Sequence[fmpq]]) -> dict[str, Any]:
    return {variable.name: _chained(k, stable, target, kernel) for k, variable in enumerate(target)}


def table_document(variable: Variable, given: Scope, rows: Sequence[Sequence[object]]) -> dict[str, Any]:
    values, texts = list(map(str, variable.values)), [list(map(str, row)) for row in rows]
    if not given:
        return {"values": values, "table": texts[0]}
    return {
        "values": values,
        "given": list(names(given)),
        "table": {label(given, k): row for k, row in enumerate(texts)},
    }


def _certain(variable: Variable, value: object) -> list[int]:
    return [int(other == value) for other in variable.values]


def _chained(position: int, stable: Scope, target: Scope, kernel: Sequence[Sequence[fmpq]]) -> dict[str, Any]:
    """One variable of the target, given X₁ and those before it."""
    variable, width = target[position], size(target[position + 1 :])
    flat = [p for law in kernel for p in law]
    sums = [sum(flat[start : start + width], fmpq(0)) for start in range(0, len(flat), width)]
    rows = (sums[start : start + len(variable)] for start in range(0, len(sums), len(variable)))
    laws = [
        [p / sum(row, fmpq(0)) for p in row] if any(row) else _certain(variable, variable.values[0]) for row in rows
    ]
    return table_document(variable, stable + target[:position], laws)
