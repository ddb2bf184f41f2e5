"""`--set name=value`: replace one entry of `parameters`, or of a domain, before the scenario is read."""

from collections.abc import Mapping

from irm_symbolic.errors import Place, ScenarioError, nearest, quote
from irm_symbolic.formats.documents import Entries, Text, as_entries


def overridden(document: Entries, overrides: Mapping[str, object]) -> Entries:
    for name, value in overrides.items():
        place = Place(f"--set {name}={value}")
        document = _with_value(document, _path(document, name, place), Text(str(value).strip(), place))
    return document


def _section(document: Entries, key: str) -> Entries:
    return as_entries(document.values.get(key, Text("", document.place)), f"`{key}`")


def _path(document: Entries, name: str, place: Place) -> tuple[str, ...]:
    domain, dot, entry = name.rpartition(".")
    if not dot:
        return "parameters", name
    sections = {key: section for section in ("test", "train") for key in _section(document, section).keys}
    if domain not in sections:
        raise ScenarioError(place, f"there is no domain {quote(domain)}.", nearest(domain, sections))
    return sections[domain], domain, entry


def _with_value(entries: Entries, path: tuple[str, ...], value: Text) -> Entries:
    key, *rest = path
    if not rest:
        return entries.with_entry(key, value)
    return entries.with_entry(key, _with_value(_section(entries, key), tuple(rest), value))
