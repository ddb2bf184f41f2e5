"""Writing files. One that exists is replaced whole or not at all."""

import io
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.representer import RoundTripRepresenter

from irm_symbolic.errors import Place, ScenarioError
from irm_symbolic.model.scenario import Scenario

_LINE = 95


class _Plainly(RoundTripRepresenter):
    """A scenario reads every scalar as text, so 0 and true need no quotes."""

    def represent_str(self, data: str) -> Any:
        is_word = re.fullmatch(r"-?[0-9]+(\.[0-9]+)?|true|false", data)
        kind = "str" if not is_word else "bool" if data.isalpha() else "float" if "." in data else "int"
        return self.represent_scalar(f"tag:yaml.org,2002:{kind}", data)

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Plainly.add_representer(str, _Plainly.represent_str)


def scenario_text(document: Mapping[str, Any]) -> str:
    """The sections are blocks, and the short things inside them take a line each."""
    yaml, text = YAML(), io.StringIO()
    yaml.Representer, yaml.width = _Plainly, 120
    yaml.dump(_styled(document, 0), text)
    return text.getvalue()


def moved_to(folder: Path, document: Mapping[str, Any], path: Path) -> dict[str, Any]:
    """A document that was read at `path`, with its network or data named as it must be from another folder."""

    def moved(name: str) -> str:
        return name if Path(name).is_absolute() else Path(os.path.relpath(path.parent / name, folder)).as_posix()

    if "data" in document:
        return {**document, "data": {**document["data"], "file": moved(document["data"]["file"])}}
    return {**document, "network": moved(document["network"])} if "network" in document else dict(document)


def _styled(value: Any, depth: int) -> Any:
    if not isinstance(value, Mapping | list | tuple):
        return str(value)
    if isinstance(value, Mapping):
        node: Any = CommentedMap({str(key): _styled(item, depth + 1) for key, item in value.items()})
    else:
        node = CommentedSeq(_styled(item, depth + 1) for item in value)
    if isinstance(node, list) or (depth > 1 and len(re.sub("['\"]", "", str(value))) < _LINE):
        node.fa.set_flow_style()
    return node


def require_writable(output: Path | None, scenario: Scenario | None, option: str) -> None:
    """Before the work starts."""
    if output is None:
        return
    if scenario and output.resolve() == scenario.path.resolve():
        raise ScenarioError(Place(option), f"{output} is the scenario itself.", "Name another file.")
    if scenario:
        require_unread(output, scenario, option)
    if output.is_dir() or not output.parent.is_dir():
        raise ScenarioError(Place(option), f"{output} cannot be written.", "Give a file in a folder that exists.")


def require_unread(output: Path, scenario: Scenario, option: str) -> None:
    read = scenario.written.get("network") or scenario.written.get("data", {}).get("file")
    if read and output.resolve() == (scenario.path.parent / read).resolve():
        raise ScenarioError(Place(option), f"{output} is read by the scenario.", "Name another file.")


def write_text(path: Path, text: str, place: Place) -> None:
    write_bytes(path, text.encode(), place)


def write_bytes(path: Path, content: bytes, place: Place) -> None:
    with replacing(path, place) as file:
        file.write(content)


@contextmanager
def replacing(path: Path, place: Place) -> Iterator[BinaryIO]:
    """A draft, which takes the place of the file if the block ends well."""
    draft = path.parent / f".{path.name}.{os.getpid()}.part"
    try:
        try:
            with draft.open("wb") as file:
                yield file
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except TimeoutError:
        raise
    except OSError as error:
        cause = f"cannot write {path}: {error.strerror}."
        raise ScenarioError(place, cause, "Give a file in a folder that exists.") from None
