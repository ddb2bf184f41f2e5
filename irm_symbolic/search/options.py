"""The question that a search asks of each scenario, and the bounds of the search."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from irm_symbolic import limits
from irm_symbolic.errors import Place, ScenarioError, nearest, quote
from irm_symbolic.formats import documents
from irm_symbolic.formats.questions import read_features
from irm_symbolic.model.scenario import NamedMaps

_CHOICES = {
    "model": ("finite", "gaussian"),
    "domains": ("stable", "listed", "box"),
    "loss": ("square", "cross-entropy"),
    "invariance": ("distribution", "mean"),
}


@dataclass(frozen=True)
class Options:
    """`max_size` bounds |X|·|Y|, or the number of Gaussian variables. A level with more than `exhaust` scenarios
    gets `samples` of them instead. With `narrows`, the class is also tried with each bound that leaves maps out.
    """

    model: str = "finite"
    domains: str = "stable"
    features: Any = "subsets"
    loss: str = "square"
    invariance: str = "distribution"
    max_size: int = 8
    max_domains: int = 2
    max_denominator: int = 4
    exhaust: int = 600
    samples: int = 120
    seed: int = 0
    narrows: bool = False

    @staticmethod
    def of(given: Mapping[str, Any], drop: str | None, needs_6: bool) -> "Options":
        """(iv) is about a real target, so dropping it searches Gaussian models unless another kind is given."""
        known = [field.name for field in fields(Options) if field.name != "narrows"]
        for name in given:
            if name not in known:
                raise ScenarioError(_place(name), "there is no such option.", nearest(name, known))
        is_gaussian = given.get("model", "gaussian" if drop == "iv" else "finite") == "gaussian"
        options = Options("gaussian", max_size=3, max_denominator=2) if is_gaussian else Options()
        options = replace(options, **{"domains": "stable" if needs_6 else "listed", **given})
        options._require_sound()
        if drop and options.domains != "stable":
            cause = "--drop is about the theorem, whose conditions apply only under equation (6)."
            raise ScenarioError(_place("domains"), cause, "Leave the option out, or state a --claim.")
        features = options.features
        if isinstance(features, str):
            features = documents.plain(documents.parse_yaml(features, "--features"))
        if isinstance(read_features(documents.from_plain(features, _place("features")), ()), NamedMaps):
            cause = "named maps need variables, which change from one scenario to the next."
            raise ScenarioError(_place("features"), cause, "Use subsets, all or linear, or search --within a scenario.")
        return replace(options, features=features, narrows=drop == "iii" and isinstance(features, str))

    @property
    def is_gaussian(self) -> bool:
        return self.model == "gaussian"

    @property
    def domain_names(self) -> list[str]:
        return [f"e{k + 1}" for k in range(self.max_domains)] + ["unseen"] * (self.domains == "listed")

    def _require_sound(self) -> None:
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                raise ScenarioError(_place(name), f"it cannot be {quote(str(value))}.", nearest(str(value), choices))
        ranges = {
            "max_size": (2, limits.SEARCHED_VARIABLES) if self.is_gaussian else (4, limits.SEARCHED_SIZE),
            "max_domains": (1, limits.SEARCHED_DOMAINS),
            "max_denominator": (1, limits.SEARCHED_DENOMINATOR),
            "exhaust": (0, 10**7),
            "samples": (0, 10**7),
        }
        for name, (least, most) in ranges.items():
            if not isinstance(value := getattr(self, name), int) or not least <= value <= most:
                raise ScenarioError(
                    _place(name), f"it is {value}.", f"Give a whole number from {least} to the limit of {most:,}."
                )


def _place(name: str) -> Place:
    return Place(f"--{name.replace('_', '-')}")
