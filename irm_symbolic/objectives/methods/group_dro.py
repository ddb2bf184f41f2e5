"""Group DRO (Sagawa et al. 2020): the least maximum of the training risks."""

from irm_symbolic.objectives.arena import Arena
from irm_symbolic.objectives.choices import Choice
from irm_symbolic.objectives.objective import Objective


class GroupDRO(Objective):
    name = "group-dro"

    def solve(self, arena: Arena) -> Choice:
        return arena.minimise(arena.risks)
