"""The constraint that IRMv1 relaxes: w = 1 is stationary for R_e(w·f) in every training domain."""

from irm_symbolic.objectives.arena import Arena
from irm_symbolic.objectives.choices import Choice
from irm_symbolic.objectives.objective import Objective


class ScalarIRM(Objective):
    name = "irm-scalar"

    def solve(self, arena: Arena) -> Choice:
        return arena.minimise(arena.total(arena.risks), subject_to=arena.slopes)
