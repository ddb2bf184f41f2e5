"""Paths into the JSON of a command, such as `bilevel.solutions.0.map.name`, read against its schema."""

import json
import re
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from typing import Any

from irm_symbolic.errors import Place, ScenarioError, nearest, quote
from irm_symbolic.report.numbers import Quantity

MISSING = object()


@cache
def _schema(command: str) -> Any:
    return json.loads(files("irm_symbolic.report").joinpath(f"{command}.schema.json").read_text(encoding="utf-8"))


def _alternatives(schema: Any, definitions: Any) -> Iterator[Any]:
    if "anyOf" in schema:
        for option in schema["anyOf"]:
            yield from _alternatives(option, definitions)
    elif "$ref" in schema:
        yield from _alternatives(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    else:
        yield schema


def resolve(path: str, place: Place, within: str = "`expect`", command: str = "check") -> tuple[list[str], set[str]]:
    """The keys of a path, and the JSON types that it can end at, with "N" for a number. A name in it may have dots."""
    words = re.sub(r"\[(\d+)\]", r".\1", path).split(".")
    keys: list[str] = []
    options, definitions = [_schema(command)], _schema(command)["$defs"]
    while words:
        key = words.pop(0)
        fields = {name: field for option in options for name, field in option.get("properties", {}).items()}
        named = [option["additionalProperties"] for option in options if option.get("additionalProperties")]
        items = [option["items"] for option in options if "items" in option and re.fullmatch(r"[0-9]{1,9}", key)]
        following = [o["properties"][key] for o in options if key in o.get("properties", {})] + named + items
        if not following:
            where = f"`{'.'.join(keys)}`" if keys else "the result"
            fix = nearest(key, fields) if fields else "A list is indexed from 0, and a plain value has no parts."
            raise ScenarioError(place, f"in {within}, {where} has no {quote(key)}.", fix)
        options = [option for schema in following for option in _alternatives(schema, definitions)]
        while (
            named and words and not any(words[0] in o.get("properties", {}) or "properties" not in o for o in options)
        ):
            key += f".{words.pop(0)}"
        keys.append(key)
    kinds = ("N" if option is definitions["number"] else option.get("type") for option in options)
    return keys, {kind for kind in kinds if isinstance(kind, str)}


def look_up(node: Any, keys: list[str]) -> Any:
    """Every part of a null is null."""
    for key in keys:
        if node is None:
            return None
        node = node.to_dict() if isinstance(node, Quantity) else node
        if isinstance(node, list | tuple):
            node = {str(position): item for position, item in enumerate(node)}
        node = node.get(key, MISSING) if isinstance(node, dict) else MISSING
    return node
