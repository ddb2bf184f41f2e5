"""Empirical risk minimisation: the least sum of the training risks."""

from irm_symbolic.objectives.arena import Arena
from irm_symbolic.objectives.choices import Choice
from irm_symbolic.objectives.objective import Objective


class ERM(Objective):
    name = "erm"

    def solve(self, arena: Arena) -> Choice:
        return arena.erm()
