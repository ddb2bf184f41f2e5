"""The minimum (2) of the o.o.d. risk. It knows E, which no learner does."""

from contextlib import suppress
from dataclasses import replace

from flint import fmpq

from irm_symbolic.exact.smt import UndecidedError
from irm_symbolic.gaussian.classification.problem import ClassificationProblem
from irm_symbolic.objectives.arena import Arena
from irm_symbolic.objectives.choices import Choice, Pick, TooLargeError
from irm_symbolic.objectives.objective import Objective
from irm_symbolic.objectives.spaces.extremes import extreme_tables
from irm_symbolic.objectives.spaces.squares import Squares
from irm_symbolic.objectives.terms import Goal, Term


class OutOfDistribution(Objective):
    name = "ood"

    def solve(self, arena: Arena) -> Choice:
        least, problem = arena.minimum, arena.problem
        choice = Choice([Pick(least.predictor)], least.risk, "unknown", is_proved=least.is_proved)
        if least.is_proved:
            return choice
        if problem.loss == "square" and not isinstance(problem, ClassificationProblem):
            with suppress(TooLargeError, UndecidedError):
                if tables := extreme_tables(problem):
                    risks = [Term({("risk", domain): fmpq(1)}) for domain in range(len(tables))]
                    if (exact := Squares(problem, tables).minimise(Goal(risks))).is_proved:
                        return replace(exact, has_worst=True)
        return replace(choice, ood_risk=least.risk)
