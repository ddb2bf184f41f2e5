"""`check` with symbolic parameters: their ranges are split into cases, each with one verdict, I_tr and I."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial

from irm_symbolic import limits
from irm_symbolic.analysis.check import analyse, unanswered
from irm_symbolic.analysis.formulas import Formulas, Pieces
from irm_symbolic.analysis.results import CONDITIONS, Analysis, Case, Step, Verdict
from irm_symbolic.budget import OutOfTimeError, seconds_left, time_limit
from irm_symbolic.errors import ScenarioError
from irm_symbolic.model.findings import Condition, MapSet
from irm_symbolic.model.scenario import Scenario
from irm_symbolic.symbols.exploration import Explorer, grouped
from irm_symbolic.symbols.traces import Field, Trace

_DECIDING: tuple[Step, ...] = ("conditions", "invariances", "bilevel", "verdict")
_DETAILS: tuple[tuple[Step, ...], ...] = ((*_DECIDING, "ood"), ("erm",), ("predictors",))


def analyse_cases(scenario: Scenario) -> Analysis:
    """The verdicts come first. The other risks cut the ranges more finely, and get a budget of their own."""
    blank, explorer = unanswered(scenario), Explorer(scenario.symbols)
    pieces = explorer.pieces(partial(_run, scenario, _DECIDING))
    groups = [part for group in grouped(pieces, _answer) for part in _apart(group)]
    formulas = Formulas(explorer)
    cases = [_case(blank, group, pieces, formulas) for group in groups]
    for steps in _DETAILS:
        with time_limit(min(seconds_left(), limits.DETAIL_SECONDS)):
            for k, (case, group) in enumerate(zip(cases, groups, strict=True)):
                if case.sample and case.analysis.scenario.symbols:
                    finer = [
                        p for piece in group for p in explorer.pieces(partial(_run, scenario, steps), piece.conditions)
                    ]
                    cases[k] = formulas.added(case, steps[-1], finer)
    by_verdict: dict[Verdict, Pieces] = {}
    for case, group in zip(cases, groups, strict=True):
        by_verdict.setdefault(case.analysis.verdict, []).extend(group)
    verdicts = {verdict: explorer.region(group, pieces) for verdict, group in by_verdict.items()}
    whole = cases[0].analysis if len(cases) == 1 else _shared(blank, [case.analysis for case in cases])
    is_cut_short = seconds_left() <= 0 and any(case.analysis.unfinished for case in cases)
    return replace(whole, cases=tuple(cases), verdicts=verdicts, timed_out=is_cut_short)


def _run(scenario: Scenario, steps: Sequence[Step], trace: Trace) -> Analysis:
    try:
        analysis = analyse(scenario, trace, steps)
    except ScenarioError as error:
        if not trace.path:
            raise
        values = ", ".join(
            f"{name} = {x!r}" for name, x in zip(scenario.symbols, trace.sample.coordinates, strict=True)
        )
        raise ScenarioError(error.place, f"at {values}, {error.cause}", error.fix) from None
    if analysis.timed_out:
        raise OutOfTimeError
    return analysis


def _answer(analysis: Analysis) -> Hashable:
    def names(maps: MapSet | None) -> Hashable:
        return maps and (maps.count, tuple(feature.name for feature in maps.maps))

    found, truths = analysis.invariances, tuple(condition.holds for condition in analysis.conditions.values())
    return analysis.verdict, truths, found and (names(found.train), names(found.all), names(found.by_mean))


def _apart(group: Pieces) -> list[Pieces]:
    """Single rational points get a case each, with plain numbers, unless they share a decided answer with more."""
    points, rest = [[p] for p in group if p.is_point], [p for p in group if not p.is_point]
    is_decided = group[0].result is not None and group[0].result.verdict != "undecided"
    return [group] if rest and is_decided else [rest] * bool(rest) + points


def _case(blank: Analysis, group: Pieces, pieces: Pieces, formulas: Formulas) -> Case:
    first, when = group[0], formulas.explorer.region(group, pieces)
    if first.sample is None or first.result is None:
        return Case(when, None, blank)
    case = Case(when, formulas.explorer.values(first.sample), first.result)
    if first.is_point and first.sample.rational:
        numeric = analyse(blank.scenario.at(first.sample.rational), Field())
        if numeric.verdict != "undecided" or first.result.verdict == "undecided":
            return replace(case, analysis=numeric)
    return formulas.added(case, "bilevel", group)


def _shared(blank: Analysis, analyses: Sequence[Analysis]) -> Analysis:
    def condition(name: str) -> Condition:
        answers = {(c.holds, c.why) for c in (analysis.conditions[name] for analysis in analyses)}
        known = {answer for answer in answers if answer[1] != "undecided"}
        if len(answers) == 1 or known == {(None, "not-applicable")}:
            return Condition(*(known or answers).pop())
        return Condition(None, "depends" if len(known) > 1 else "undecided")

    verdicts = {analysis.verdict for analysis in analyses}
    verdict: Verdict = "depends" if len(verdicts - {"undecided"}) > 1 else max(verdicts, key="undecided".__eq__)
    unfinished = tuple(step for step in blank.unfinished if any(step in analysis.unfinished for analysis in analyses))
    return replace(blank, verdict=verdict, conditions={n: condition(n) for n in CONDITIONS}, unfinished=unfinished)
