"""The terminal report of `check`: the verdict, the conditions, the risks, and a witness for every "no"."""

from collections.abc import Iterator, Sequence
from itertools import islice

from rich.text import Text

from irm_symbolic.analysis.results import Analysis, Method
from irm_symbolic.errors import shorten, some
from irm_symbolic.exact.reals import INFINITY, Bounds
from irm_symbolic.model.findings import Grade, Invariances, MapSet, Refuted
from irm_symbolic.model.scenario import Stable
from irm_symbolic.report import phrases
from irm_symbolic.report.expectations import Outcome
from irm_symbolic.report.layout import Block, labelled, table, text
from irm_symbolic.report.numbers import beside_decimal, in_full

_DOMAINS = 8
_PREDICTORS = 9
_COLUMNS = 3
_VERDICTS = {
    "optimal": ("green", "every bi-level IRM solution over {0} minimises the worst-case risk over {1}."),
    "not-optimal": ("red", "a bi-level IRM solution over {0} does not minimise the worst-case risk over {1}."),
    "infeasible": (
        "yellow",
        "no candidate among {0} is invariant in training, so bi-level IRM has no solution to judge over {1}.",
    ),
    "undecided": (
        "yellow",
        "it is not known whether every bi-level IRM solution over {0} minimises the worst-case risk over {1}.",
    ),
}
_STATEMENTS = {
    "ii": ("training reaches every value of the stable variables", "no training domain reaches {}"),
    "iii": ("the class contains the projection on the stable variables", "the class lacks the projection on {}"),
    "v": ("every value of the stable variables leaves two or more labels possible", "only one label is possible at {}"),
}
_REASONS = {
    "d-separation": "the graph separates the target from every shift in training",
    "disjoint-supports": "no two training domains reach the same cell",
    "cancellation": "the numbers cancel, although the graph leaves a path open",
    "arithmetic": "its conditionals agree in all training domains",
}
_ANSWERS = {True: ("yes", "green"), False: ("no", "red"), None: ("?", "yellow")}


def check_report(analysis: Analysis, outcomes: Sequence[Outcome]) -> Iterator[Block]:
    scenario = analysis.scenario
    colour, sentence = _VERDICTS[analysis.verdict]
    sentence = sentence.format(phrases.candidate_class(scenario), phrases.domain_set(scenario))
    yield Text.assemble(text(f"{analysis.verdict}: ", f"bold {colour}"), text(sentence, "bold"), overflow="fold")
    yield text(
        f"{shorten(scenario.title, 120)} · {analysis.loss} loss · invariance of the {scenario.invariance}", "dim"
    )
    yield from ("", text("Conditions", "bold"), labelled(_conditions(analysis)), text(_reading(analysis)))
    yield from _risk_tables(analysis)
    if rows := [*_why(analysis), *_expectations(outcomes), *(("note", note) for note in scenario.notes)]:
        yield from ("", labelled(rows))


def _conditions(analysis: Analysis) -> Iterator[tuple[str, str | Text, str]]:
    yield "(i)", text(*_ANSWERS[analysis.conditions["i"].holds]), _first_condition(analysis.invariances)
    if analysis.invariances:
        yield from (("", "", line) for line in _invariances(analysis.invariances, analysis))
    if not isinstance(analysis.scenario.domains, Stable):
        yield "(ii)–(v)", "n/a", "they apply only under equation (6), that is, with `stable`"
        return
    for name in ("ii", "iii", "iv", "v"):
        condition = analysis.conditions[name]
        if name not in _STATEMENTS:
            yield f"({name})", "n/a", "on a finite model, (v) plays its part"
            continue
        witness = condition.witness
        detail = phrases.point(witness) if isinstance(witness, dict) else repr(witness)
        statement = _STATEMENTS[name][condition.holds is False].format(detail or "all")
        yield f"({name})", text(*_ANSWERS[condition.holds]), statement


def _first_condition(found: Invariances | None) -> str:
    if found is None:
        return "I_tr = I is undecided"
    train, true = ("very many" if maps.count is None else f"{maps.count:,}" for maps in (found.train, found.all))
    among = f"of {phrases.counted(found.candidates, 'candidate')}"
    return f"I_tr = I, with {train} {among}" if found.equal else f"I_tr ≠ I: I_tr has {train} {among}, and I has {true}"


def _invariances(found: Invariances, analysis: Analysis) -> Iterator[str]:
    if found.train.maps:
        yield f"I_tr: {phrases.map_list(found.train)}"
    if found.spurious:
        yield f"I:    {phrases.map_list(found.all)}"
        spurious = _most_telling(found, analysis)
        yield f"Spurious {_refutation(spurious, analysis)}"
        reasons = {feature.name: reason for feature, reason in zip(found.train.maps, found.reasons, strict=True)}
        if spurious.map.name in reasons:
            yield f"It passes in training because {_REASONS[reasons[spurious.map.name]]}."
        return
    for reason in ("cancellation", "disjoint-supports"):
        lucky = tuple(feature for feature, why in zip(found.train.maps, found.reasons, strict=True) if why == reason)
        if lucky:
            yield f"For {phrases.map_list(MapSet(len(lucky), lucky))}, {_REASONS[reason]}."
    if not found.train.maps:
        for rejected in found.rejected[:3]:
            yield f"Training rules out {_refutation(rejected, analysis)}"


def _most_telling(found: Invariances, analysis: Analysis) -> Refuted:
    """The spurious map that the bi-level problem picks, if it picks one."""
    picked = analysis.bilevel.solutions[0].map.name if analysis.bilevel else None
    return next((refuted for refuted in found.spurious if refuted.map.name == picked), found.spurious[0])


def _refutation(refuted: Refuted, analysis: Analysis) -> str:
    path = refuted.witness.path
    reason = f" Open path: {' '.join(['(shift)', *path[1:]])}." if path else ""
    return f"{phrases.map_name(refuted.map)}: {phrases.conflict(refuted.witness, analysis)}.{reason}"


def _reading(analysis: Analysis) -> str:
    """Tell a hypothesis that fails from a conclusion that fails."""
    failed = [f"({name})" for name, condition in analysis.conditions.items() if condition.holds is False]
    hypotheses = f"Hypothesis {failed[0]} fails" if len(failed) == 1 else f"Hypotheses {', '.join(failed)} fail"
    is_covered = isinstance(analysis.scenario.domains, Stable)
    if analysis.verdict == "undecided":
        return (f"{hypotheses}. " if failed else "") + "The conclusion, inclusion (5), is undecided."
    if analysis.verdict == "infeasible":
        return (f"{hypotheses}. " if failed else "") + "I_tr is empty, so the conclusion (5) holds only vacuously."
    if analysis.verdict == "optimal":
        if failed:
            return f"{hypotheses}, but the conclusion (5) holds anyway."
        return f"{'The hypotheses hold' if is_covered else 'Hypothesis (i) holds'}, and so does the conclusion (5)."
    if failed:
        return f"{hypotheses}, and the conclusion (5) fails too."
    scope = "invariance of the distribution" if is_covered else "the domains of equation (6)"
    return f"The conclusion (5) fails although (i) holds: the theorems are only about {scope}."


def _risk_tables(analysis: Analysis) -> Iterator[Block]:
    methods = {"bi-level": analysis.bilevel, "ERM": analysis.erm}
    main = [(name, method.grade) for name, method in methods.items() if method]
    main += [("o.o.d. minimiser", analysis.ood)] if analysis.ood else []
    own = list(islice(analysis.predictors.items(), _PREDICTORS))
    for columns in filter(None, [main, *(own[start : start + _COLUMNS] for start in range(0, len(own), _COLUMNS))]):
        yield from ("", _risk_table(analysis, columns))
        if any(_is_approached(grade) for _, grade in columns):
            yield text("* a supremum that is not attained", "dim")
    if len(analysis.predictors) > len(own):
        yield text(f"… and {len(analysis.predictors) - len(own)} more predictors; --json has them all.")


def _is_approached(grade: Grade) -> bool:
    return grade.worst.attained is False and grade.worst.value is not INFINITY


def _risk_table(analysis: Analysis, columns: Sequence[tuple[str, Grade]]) -> Block:
    scenario, grades = analysis.scenario, [grade for _, grade in columns]
    listed = []
    for role, domains in (("train", scenario.train), ("test", scenario.test)):
        for domain in domains[:_DOMAINS]:
            listed.append(
                [f"{shorten(domain.name, 20)} ({role})", *(beside_decimal(g.risks[domain.name]) for g in grades)]
            )
        if len(domains) > _DOMAINS:
            listed.append([f"… {len(domains) - _DOMAINS} more ({role})"])
    totals = [
        ["training sum", *(beside_decimal(grade.train_risk) for grade in grades)],
        ["worst case", *(beside_decimal(g.worst.value) + " *" * _is_approached(g) for g in grades)],
    ]
    return table(["Risk", *(shorten(name, 24) for name, _ in columns)], [listed, totals])


def _why(analysis: Analysis) -> Iterator[tuple[str, str]]:
    if analysis.bilevel:
        yield from _bilevel(analysis.bilevel, analysis)
    if analysis.erm:
        worst = analysis.erm.grade.worst
        free = " It is free where training has no mass." if analysis.erm.grade.predictor.free_points else ""
        yield "ERM", f"It does worst {phrases.in_domain(worst.peaks[0], analysis.scenario)}.{free}"
    if analysis.minimum:
        risk = analysis.minimum.risk
        how = "Within those bounds is" if isinstance(risk, Bounds) else "It is reached by"
        is_same = analysis.bilevel and analysis.minimum.predictor == analysis.bilevel.grade.predictor
        rule = "" if is_same else f" {how} {phrases.predictor(analysis.minimum.predictor, analysis)}."
        yield "minimum", f"The least worst-case risk is {in_full(risk)}.{rule}"
    if analysis.gap is not None:
        yield "gap", in_full(analysis.gap)
    if analysis.unfinished:
        yield (
            "undecided",
            f"The time ran out before: {some(analysis.unfinished)}. Raise --timeout, or narrow the question.",
        )
    elif analysis.verdict == "undecided":
        yield "undecided", "The bounds on the box neither separate the two risks nor prove them equal."


def _bilevel(method: Method, analysis: Analysis) -> Iterator[tuple[str, str]]:
    first, witness = method.solutions[0], analysis.witness
    ties = "too many others to count" if method.count is None else phrases.counted(method.count - 1, "other map")
    role = "" if analysis.verdict == "optimal" else ", and is the worst of them"
    tie = "" if method.count == 1 else f" That map ties with {ties}{role}."
    yield "bi-level", f"It picks {phrases.map_name(first.map)}: {phrases.predictor(first.predictor, analysis)}.{tie}"
    if witness is None:
        return
    risk = phrases.worst_case(witness.worst, analysis.scenario)
    if witness.filled:
        point, act = witness.filled
        free = f"Training never reaches the cell of {phrases.point(point)}, so w is free there"
        yield "witness", f"{free}. Predicting {phrases.act(act)} on the free cells gives risk {risk}."
    else:
        yield "witness", f"The solution with {phrases.map_name(witness.map)} has risk {risk}."


def _expectations(outcomes: Sequence[Outcome]) -> Iterator[tuple[str, str]]:
    held = sum(outcome.holds is True for outcome in outcomes)
    if outcomes:
        yield "expect", f"{held} of {phrases.counted(len(outcomes), 'line')} hold{'s' * (held == 1)}."
