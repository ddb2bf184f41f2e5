"""Writing files. One that exists is replaced whole or not at all."""

import io
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from irm_symbolic.errors import Place, ScenarioError


def scenario_text(document: Mapping[str, Any]) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.default_flow_style, yaml.width = None, 120
    yaml.dump(dict(document), text)
    return text.getvalue()


def write_text(path: Path, text: str, place: Place) -> None:
    draft = path.parent / f".{path.name}.{os.getpid()}.part"
    try:
        try:
            draft.write_text(text, encoding="utf-8")
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise ScenarioError(
            place, f"cannot write {path}: {error.strerror}.", "Give a file in a folder that exists."
        ) from None
