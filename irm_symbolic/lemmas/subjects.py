"""What the proofs need of a scenario whose domain set is (6), whatever its kind."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

from irm_symbolic import limits
from irm_symbolic.exact.smt import UndecidedError
from irm_symbolic.lemmas.maps import Examined
from irm_symbolic.lemmas.pairs import Pair
from irm_symbolic.lemmas.results import Attempt
from irm_symbolic.model.expressions import Expression
from irm_symbolic.model.findings import Condition
from irm_symbolic.model.scenario import LossName, Scenario
from irm_symbolic.solving.candidates import Candidates


class TooManyMapsError(UndecidedError):
    """A proof that looks at each map cannot be carried out."""


class Subject(ABC):
    """`noise` names the condition that keeps Y random: (iv) or (v).

    The engine gives the domains, the kernel and I_tr. Its closed forms for I and the o.o.d. risk are not used.
    """

    noise: str
    trusted_for_pairs: tuple[str, ...] = ()

    def __init__(self, scenario: Scenario, candidates: Candidates[Any, Any], conditions: dict[str, Condition]) -> None:
        self.scenario, self._candidates, self.conditions = scenario, candidates, conditions

    @cached_property
    def in_training(self) -> list[Examined]:
        return self._examined(self._candidates.members_in_training())

    @cached_property
    def candidates(self) -> list[Examined]:
        """Those of the class that can be listed."""
        members = self._candidates.members()
        return self.in_training if members is None else self._examined(members)

    @cached_property
    def is_equal(self) -> bool:
        """Condition (i)."""
        first = islice(self._candidates.members_in_training(), limits.LISTED_MAPS)
        if any(self.examine(feature).conflict() for feature in first):
            return False
        return not any(feature.conflict() for feature in self.in_training[limits.LISTED_MAPS :])

    def factoring_candidates(self) -> list[Examined]:
        """Maps of the class, among which one of the form Ψ∘proj₁ is outside I if any is."""
        return self.candidates

    def every_pair(self) -> list[Pair]:
        """For a class that is not listed, pairs that cover all its maps."""
        return []

    @abstractmethod
    def examine(self, feature: Any) -> Examined: ...

    @abstractmethod
    def given(self, name: str, components: Sequence[Expression]) -> Examined: ...

    @abstractmethod
    def minimiser(self, loss: LossName, is_perturbed: bool = False) -> Attempt:
        """Lemma 3 or 5."""

    @abstractmethod
    def three_steps(self, loss: LossName) -> Attempt:
        """Theorem 1 or 2, once its hypotheses and its lemmas hold."""

    def _examined(self, maps: Iterable[Any]) -> list[Examined]:
        listed = list(islice(maps, limits.VERIFIED_MAPS + 1))
        if len(listed) > limits.VERIFIED_MAPS:
            raise TooManyMapsError
        return list(map(self.examine, listed))
