"""The terminal report of `conditional`: one table for each domain."""

from collections.abc import Iterator, Sequence

from irm_symbolic.analysis.results import Conditionals
from irm_symbolic.errors import shorten, some
from irm_symbolic.exact.sums import Sum
from irm_symbolic.model.findings import ConditionalRow
from irm_symbolic.report.layout import Block, table, text
from irm_symbolic.report.numbers import beside_decimal

_ROWS = 32
_LABELS = 6


def conditional_report(result: Conditionals) -> Iterator[Block]:
    scenario = result.scenario
    given = f" | {some(result.given)}" if result.given else ""
    yield text(f"P({some(scenario.target)}{given})", "bold")
    yield text(shorten(scenario.title, 120), "dim")
    for name, rows in result.domains.items():
        role = "train" if any(changes.name == name for changes in scenario.train) else "test"
        yield from ("", text(f"{shorten(name)} ({role})", "bold"))
        yield from _table(rows, some(scenario.target))
    for note in scenario.notes:
        yield from ("", text(f"note: {note}"))


def _table(rows: Sequence[ConditionalRow], target: str) -> Iterator[Block]:
    labels = list(next(row.law for row in rows if row.law))
    shown = labels[:_LABELS]
    width = 11 if len(shown) <= 3 else 5
    body = [
        [
            *([", ".join(row.given.values())] if row.given else []),
            beside_decimal(Sum(row.mass), width),
            *(beside_decimal(Sum(row.law[label]), width) if row.law else "undefined" for label in shown),
        ]
        for row in rows[:_ROWS]
    ]
    events = [", ".join(rows[0].given)] if rows[0].given else []
    yield table([*events, "mass", *(f"{target}={label}" for label in shown)], [body])
    omitted = [
        f"{n:,} more {what}" for n, what in ((len(rows) - _ROWS, "rows"), (len(labels) - _LABELS, "labels")) if n > 0
    ]
    if omitted:
        yield text(f"… and {' and '.join(omitted)}; --json has them all.")
