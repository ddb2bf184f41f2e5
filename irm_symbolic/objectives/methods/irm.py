"""The bi-level problem (3), over the scenario's candidate maps."""

from irm_symbolic.objectives.arena import Arena
from irm_symbolic.objectives.choices import Choice
from irm_symbolic.objectives.objective import Objective


class BiLevel(Objective):
    name = "irm"

    def solve(self, arena: Arena) -> Choice:
        return arena.among(arena.bilevel)
