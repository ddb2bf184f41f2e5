"""Does every solution of the bi-level problem (3) minimise the o.o.d. risk (1)? That is inclusion (5)."""

from collections.abc import Callable
from dataclasses import replace

from flint import fmpq

from irm_symbolic import limits
from irm_symbolic.analysis.problem import Problem, problem_for
from irm_symbolic.analysis.results import Analysis, Method
from irm_symbolic.budget import OutOfTimeError, checkpoint
from irm_symbolic.exact.algebraic import difference
from irm_symbolic.exact.reals import Bounds, Real
from irm_symbolic.exact.sums import Sum
from irm_symbolic.exact.supremum import Supremum, largest
from irm_symbolic.model.findings import Condition, Minimiser, Minimisers, Solution
from irm_symbolic.model.scenario import Scenario


def analyse(scenario: Scenario) -> Analysis:
    """Answer the questions in turn. If the time runs out, what is known by then is kept."""
    problem = problem_for(scenario)
    analysis = Analysis(scenario, problem.loss, problem.axes, problem.mean_axes, unfinished=tuple(_STEPS))
    for step in _STEPS.values():
        try:
            checkpoint()
            analysis = replace(step(problem, analysis), unfinished=analysis.unfinished[1:])
        except OutOfTimeError:
            break
    return analysis


def _conditions(problem: Problem, analysis: Analysis) -> Analysis:
    problem.prepare()
    return replace(analysis, conditions={**analysis.conditions, **problem.side_conditions()})


def _invariances(problem: Problem, analysis: Analysis) -> Analysis:
    invariances = problem.invariances()
    first = Condition(invariances.equal, witness=next(iter(invariances.spurious), None))
    verdict = analysis.verdict if invariances.train.maps else "infeasible"
    return replace(analysis, invariances=invariances, conditions={**analysis.conditions, "i": first}, verdict=verdict)


def _bilevel(problem: Problem, analysis: Analysis) -> Analysis:
    minimisers = problem.bilevel()
    return replace(analysis, bilevel=_method(problem, minimisers) if minimisers else None)


def _ood(problem: Problem, analysis: Analysis) -> Analysis:
    """Inclusion (5) is about every minimiser, so it is the worst ones that meet the minimum (2)."""
    bilevel = analysis.bilevel
    worst = bilevel.worst if bilevel else ()
    minimum = problem.minimum([minimiser.predictor for minimiser in worst])
    ood = problem.grade(minimum.predictor)
    analysis = replace(analysis, minimum=minimum, ood=ood)
    if bilevel is None:
        return analysis
    if all(beaten is False for beaten in minimum.beaten.values()):
        return replace(analysis, verdict="optimal", gap=Sum())
    analysis = replace(analysis, gap=_gap(bilevel.grade.worst.value, minimum.risk))
    for minimiser in worst:
        if minimum.beaten[minimiser.predictor]:
            return replace(analysis, verdict="not-optimal", witness=problem.concrete(minimiser, ood.worst.value))
    return analysis


def _erm(problem: Problem, analysis: Analysis) -> Analysis:
    return replace(analysis, erm=_method(problem, problem.erm()))


def _predictors(problem: Problem, analysis: Analysis) -> Analysis:
    return replace(analysis, predictors={name: problem.grade(f) for name, f in problem.predictors.items()})


_STEPS: dict[str, Callable[[Problem, Analysis], Analysis]] = {
    "conditions": _conditions,
    "invariances": _invariances,
    "bilevel": _bilevel,
    "ood": _ood,
    "erm": _erm,
    "predictors": _predictors,
}


def _method(problem: Problem, minimisers: Minimisers) -> Method:
    distinct = {minimiser.predictor: minimiser for minimiser in reversed(minimisers.deciding)}
    distinct |= {
        minimiser.predictor: minimiser for minimiser in reversed(minimisers.listed) if minimiser.predictor in distinct
    }
    cases = [(problem.worst_case(predictor), minimiser) for predictor, minimiser in reversed(distinct.items())]
    worst: Supremum[Minimiser] = largest(
        [Supremum(case.value, case.attained, (minimiser,)) for case, minimiser in cases]
    )
    first = worst.peaks[0]
    grade = problem.grade(first.predictor)
    tied = [first, *(other for other in minimisers.listed if other.map.name != first.map.name)][: limits.LISTED_MAPS]
    return Method(
        replace(grade, worst=replace(grade.worst, value=worst.value, attained=worst.attained)),
        tuple(Solution(m.map, m.predictor, problem.worst_case(m.predictor)) for m in tied),
        minimisers.count,
        worst.peaks,
    )


def _gap(risk: Real, minimum: Real) -> Real:
    gap = difference(risk, minimum)
    return Bounds(max(gap.lower, fmpq(0)), gap.upper) if isinstance(gap, Bounds) else gap
