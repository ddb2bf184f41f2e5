"""The built-in objectives by name, with the settings that a scenario gives them."""

from collections import Counter
from collections.abc import Iterable, Iterator

from irm_symbolic.errors import Place, ScenarioError, nearest, quote
from irm_symbolic.model.scenario import Scenario, Settings
from irm_symbolic.objectives.methods.anchor import Anchor
from irm_symbolic.objectives.methods.erm import ERM
from irm_symbolic.objectives.methods.group_dro import GroupDRO
from irm_symbolic.objectives.methods.ib_irm import InformationBottleneck
from irm_symbolic.objectives.methods.icp import ICP
from irm_symbolic.objectives.methods.irm import BiLevel
from irm_symbolic.objectives.methods.irm_scalar import ScalarIRM
from irm_symbolic.objectives.methods.irmv1 import IRMv1
from irm_symbolic.objectives.methods.mm_rex import MMREx
from irm_symbolic.objectives.methods.mri import MRI
from irm_symbolic.objectives.methods.ood import OutOfDistribution
from irm_symbolic.objectives.methods.v_rex import VREx
from irm_symbolic.objectives.objective import Objective

_KINDS: tuple[type[Objective], ...] = (
    *(BiLevel, ERM, OutOfDistribution, ScalarIRM, IRMv1, GroupDRO),
    *(VREx, MMREx, ICP, InformationBottleneck, MRI, Anchor),
)
BUILT_IN = {kind.name: kind for kind in _KINDS}


def objectives_of(scenario: Scenario, methods: Iterable[str | Objective] | None = None) -> dict[str, Objective]:
    """By the key of each row. That is the name alone, unless the method is there with several values."""
    for name, settings in scenario.objectives.items():
        _require_known(name, settings.place, "`objectives`")
    every = {name: list(_instances(kind, scenario.objectives.get(name))) for name, kind in BUILT_IN.items()}
    chosen: list[Objective] = []
    for method in dict.fromkeys(BUILT_IN if methods is None else methods):
        if isinstance(method, str):
            _require_known(method, Place("--methods"), "the list")
        chosen += every[method] if isinstance(method, str) else [method]
    counts = Counter(each.name for each in chosen)
    keyed = {repr(each) if counts[each.name] > 1 else each.name: each for each in chosen}
    if len(keyed) < len(chosen):
        raise ScenarioError(Place("methods"), "two objectives have the same name and setting.", "Rename one.")
    return keyed


def _require_known(name: str, place: Place, within: str) -> None:
    if name not in BUILT_IN:
        raise ScenarioError(place, f"{within} names {quote(name)}, which is not a method.", nearest(name, BUILT_IN))


def _instances(kind: type[Objective], settings: Settings | None) -> Iterator[Objective]:
    if settings is None or not settings.values:
        yield kind()
        return
    for setting, values in settings.values.items():
        place = settings.places[setting]
        if setting != kind.setting:
            fix = f"Its setting is `{kind.setting}`." if kind.setting else "It has none; remove this."
            raise ScenarioError(place, f"{kind.name} has no setting {quote(setting)}.", fix)
        if kind.least is not None and min(values) < kind.least:
            cause = f"`{setting}` of {kind.name} is {quote(str(min(values)))}."
            raise ScenarioError(place, cause, f"Give a number that is at least {kind.least}.")
        yield from map(kind, values)
