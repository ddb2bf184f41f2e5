"""The margins of the candidates, and the verdict at each tolerance: as JSON and for the terminal."""

from collections.abc import Iterator

from irm_symbolic.analysis.results import Analysis, Stage
from irm_symbolic.errors import shorten
from irm_symbolic.exact.sums import Sum
from irm_symbolic.model.findings import Conflict, Independence, ListedDomain, Margin
from irm_symbolic.report import phrases
from irm_symbolic.report.layout import Block, labelled, table, text
from irm_symbolic.report.numbers import Quantity, beside_decimal, brief, compact, quantity
from irm_symbolic.report.parts import map_tree, witness_tree
from irm_symbolic.report.trees import Tree

SHOWN = 8


def margin_trees(analysis: Analysis) -> Tree:
    margins = [_margin(each, analysis) for each in analysis.margins]
    return {"margins": margins if analysis.margins else None, "tolerances": list(map(_stage, analysis.stages)) or None}


def _margin(each: Margin, analysis: Analysis) -> Tree:
    witness, test = each.witness, each.test
    names = [member.name for member in (witness.domains if witness else ()) if isinstance(member, ListedDomain)]
    return {
        "map": map_tree(each.map),
        "margin": quantity(each.margin),
        "weighted": None if each.weighted is None else quantity(each.weighted),
        "cell": witness.cell if isinstance(witness, Conflict) else None,
        "counts": dict(zip(names, map(dict, each.counts), strict=True)) if each.counts else None,
        "witness": witness and witness_tree(witness, analysis),
        "test": test
        and {
            "kind": "statistical",
            "statistic": test.statistic,
            "freedom": test.freedom,
            "p_value": test.p_value,
            "sparse": test.is_sparse,
        },
    }


def _stage(stage: Stage) -> Tree:
    pick = stage.pick
    risk = pick and Quantity(pick.worst.value, True, pick.worst.attained)
    return {
        "from": quantity(stage.least),
        "verdict": stage.verdict,
        "map": pick and map_tree(pick.map),
        "ood_risk": risk,
    }


def margin_rows(analysis: Analysis, most: int = SHOWN) -> tuple[list[str], list[list[str]]]:
    """A header and rows of plain text."""
    shown, has_cells, has_test = (
        analysis.margins[:most],
        analysis.scenario.kind == "finite",
        bool(analysis.scenario.data),
    )
    rows = [
        [
            phrases.map_name(each.map),
            beside_decimal(Sum(each.margin)),
            *([compact(Sum(each.weighted))] if each.weighted is not None else []),
            *[_p_value(each.test)] * has_test,
            _cause(each, analysis),
        ]
        for each in shown
    ]
    return ["Map", "margin", *["by mass"] * has_cells, *["p"] * has_test, "where it is widest"], rows


def _p_value(test: Independence | None) -> str:
    return "" if test is None else f"{test.p_value:.2g}{'†' * test.is_sparse}"


def _cause(each: Margin, analysis: Analysis) -> str:
    witness = each.witness
    if witness is None:
        return ""
    if not each.counts or not isinstance(witness, Conflict) or analysis.notion == "mean":
        return phrases.conflict(witness, analysis)
    label = phrases.telling_label(witness, analysis)
    places = (phrases.in_domain(member, analysis.scenario) for member in witness.domains)
    shares = (
        f"{counts[label]:,} of {sum(counts.values()):,} {where}"
        for counts, where in zip(each.counts, places, strict=True)
    )
    return f"{shorten(label, 30)}{f' at {phrases.point(witness.cell)}' if witness.cell else ''}: {', '.join(shares)}"


def margin_notes(analysis: Analysis, most: int = SHOWN) -> Iterator[str]:
    if analysis.measured > most:
        yield f"These are the {min(most, len(analysis.margins))} smallest of {analysis.measured:,} margins."
    if analysis.scenario.data:
        yield "p is statistical, not exact: Pearson's test that the target is independent of the domain in each cell."
    if any(each.test and each.test.is_sparse for each in analysis.margins[:most]):
        yield "† Some expected count is under 5, so the test is rough."


def stage_rows(analysis: Analysis) -> Iterator[tuple[str, str, str]]:
    for stage in analysis.stages:
        pick = stage.pick
        detail = (
            f"It picks {phrases.map_name(pick.map)}, with worst-case risk {brief(pick.worst.value)}." if pick else ""
        )
        yield f"from {beside_decimal(Sum(stage.least))}", stage.verdict, detail


def margin_blocks(analysis: Analysis) -> Iterator[Block]:
    if not analysis.margins:
        return
    header, rows = margin_rows(analysis)
    yield from ("", table(header, [rows]))
    yield from (text(note, "dim") for note in margin_notes(analysis))
    if stages := list(stage_rows(analysis)):
        yield from ("", text("The verdict by tolerance", "bold"), labelled(stages[: 2 * SHOWN]))
        yield from [text("… and more; --json has them all.")] * (len(stages) > 2 * SHOWN)
