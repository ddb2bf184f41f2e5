"""What every picture shares: its formats, a style that ignores the user's settings, and literal text."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import matplotlib.style
from matplotlib.figure import Figure

from irm_symbolic.errors import Place, ScenarioError, printable, quote, shorten
from irm_symbolic.formats.writing import write_bytes

PLACE = Place("--plot")
_UNDATED: dict[str, dict[str, None]] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
_STYLE = {"text.parse_math": False, "svg.hashsalt": "sweep", "pdf.fonttype": 42, "savefig.dpi": 200}


def require_picture(path: Path) -> None:
    if path.suffix[1:].lower() not in _UNDATED:
        raise ScenarioError(PLACE, f"{quote(path.name)} is not PNG, SVG or PDF.", "End its name in .png, .svg or .pdf.")


@contextmanager
def drawing(path: Path) -> Iterator[Figure]:
    """A figure that is saved when the block ends."""
    kind = path.suffix[1:].lower()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings(action="ignore"):
        yield (figure := Figure(figsize=(7.5, 4.8), layout="constrained"))
        figure.savefig(picture := io.BytesIO(), format=kind, metadata=_UNDATED[kind])
    write_bytes(path, picture.getvalue(), PLACE)


def label(text: str, width: int = 50) -> str:
    return shorten(printable(" ".join(text.split())), width)
