"""The one immutable result of `check`, from which every report is made."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from irm_symbolic.exact.reals import Real
from irm_symbolic.model.findings import Condition, ConditionalRow, Grade, Invariances, Minimiser, Minimum, Solution
from irm_symbolic.model.scenario import LossName, Scenario

Verdict: TypeAlias = Literal["optimal", "not-optimal", "infeasible", "undecided"]
CONDITIONS = ("i", "ii", "iii", "iv", "v")


@dataclass(frozen=True)
class Method:
    """What a training problem picks. `solutions` are its first ties, and `grade` is that of the first: the worst.

    `count` is the number of tied maps, or None if they were too many to count. `worst` has one minimiser
    for each distinct predictor whose o.o.d. risk is not proved lower than another's.
    """

    grade: Grade
    solutions: tuple[Solution, ...]
    count: int | None
    worst: tuple[Minimiser, ...]


@dataclass(frozen=True)
class Analysis:
    """A part that is None, or empty, is named in `unfinished` if that is because the time ran out."""

    scenario: Scenario
    loss: LossName
    axes: tuple[str, ...]
    mean_axes: tuple[str, ...]
    verdict: Verdict = "undecided"
    conditions: Mapping[str, Condition] = field(
        default_factory=lambda: dict.fromkeys(CONDITIONS, Condition(None, "undecided"))
    )
    invariances: Invariances | None = None
    bilevel: Method | None = None
    minimum: Minimum | None = None
    ood: Grade | None = None
    gap: Real | None = None
    witness: Solution | None = None
    """For `not-optimal`: one concrete minimiser of (3) whose o.o.d. risk is above that of `ood`."""
    erm: Method | None = None
    predictors: Mapping[str, Grade] = field(default_factory=dict)
    unfinished: tuple[str, ...] = ()

    @property
    def is_decided(self) -> bool:
        return self.verdict != "undecided" and not self.unfinished


@dataclass(frozen=True)
class Conditionals:
    scenario: Scenario
    given: tuple[str, ...]
    domains: Mapping[str, list[ConditionalRow]]
