"""Python objects as a scenario would write them: numbers of any kind, sympy's expressions and intervals, and arrays."""

from collections.abc import Iterable, Mapping
from typing import Any

from irm_symbolic import limits
from irm_symbolic.errors import Place
from irm_symbolic.formats.documents import Entries, Items, Node, Text


def node_of(value: Any, path: tuple[str, ...] = ()) -> Node:
    """The place of each part is its path of keys."""
    place = Place(f"<{'.'.join(path) or 'scenario'}>")
    limits.enforce(len(path), limits.YAML_NESTING, place, "this is nested {} deep", "It may contain itself.")
    if isinstance(value, Mapping):
        keys = {", ".join(map(str, key)) if isinstance(key, tuple) else str(key): item for key, item in value.items()}
        entries = {key: node_of(item, (*path, key)) for key, item in keys.items()}
        return Entries(entries, {key: node.place for key, node in entries.items()}, place)
    if isinstance(value, Iterable) and not isinstance(value, str) and not _is_sympy(value):
        items = sorted(value, key=str) if isinstance(value, set | frozenset) else value
        return Items(tuple(node_of(item, (*path, str(k))) for k, item in enumerate(items)), place)
    return Text(_text(value, is_expected=path[:1] == ("expect",)), place)


def _text(value: Any, is_expected: bool) -> str:
    if _is_sympy(value):
        from irm_symbolic.formats.printing import equation_of

        return equation_of(value)
    if isinstance(value, bool) and is_expected:
        return str(value).lower()
    return "" if value is None else str(value)


def _is_sympy(value: object) -> bool:
    return type(value).__module__.startswith("sympy.")
