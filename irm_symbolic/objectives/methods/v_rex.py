"""V-REx (Krueger et al. 2021): Σ R_e + β·Var(R_e), with the variance divided by the number of domains."""

from irm_symbolic.objectives.arena import Arena
from irm_symbolic.objectives.choices import Choice
from irm_symbolic.objectives.objective import Objective
from irm_symbolic.objectives.terms import total


class VREx(Objective):
    name, setting, default = "v-rex", "beta", 10

    def solve(self, arena: Arena) -> Choice:
        whole, count = total(arena.risks), len(arena.risks)
        deviations = [risk - whole / count for risk in arena.risks]
        return arena.minimise(whole, penalty=deviations, weight=self.value / count)
