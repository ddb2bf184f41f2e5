"""The results of `counterexample` and `suggest`, as JSON and for the terminal."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from itertools import groupby
from typing import Any

from rich.text import Text

from irm_symbolic.errors import printable, shorten, some
from irm_symbolic.exact.reals import Real
from irm_symbolic.report import phrases
from irm_symbolic.report.check_report import invariance_lines
from irm_symbolic.report.documents import check_tree
from irm_symbolic.report.explanations import explanations
from irm_symbolic.report.layout import Block, labelled, rendered, table, text
from irm_symbolic.report.numbers import brief, in_full, quantity
from irm_symbolic.report.trees import Tree
from irm_symbolic.search.results import Added, Coverage, Example, Hunted, Outcome, Repair, Within
from irm_symbolic.search.truths import Gap
from irm_symbolic.symbols.spaces import Region

_STOPS = {"timeout": "The time ran out", "interrupt": "The search was interrupted"}
_MINIMALITY = {
    "smallest": "It is the smallest: every smaller scenario with {} was tried, up to symmetry.",
    "locally-minimal": "It is locally minimal: no one simplification keeps it, but not all smaller ones were tried.",
    "unshrunk": "It is not known to be minimal.",
}
_SETS = {
    "stable": "equation (6)",
    "listed": "the listed domains, with at most one test domain",
    "box": "a segment of domains",
}


def outcome_tree(outcome: Outcome) -> Tree:
    example, scope = outcome.example, outcome.scope
    values = (example.values if example else {}).items()
    return {
        "format": 1,
        "claim": outcome.claim.text,
        "found": outcome.found,
        "minimality": outcome.minimality,
        "stopped": outcome.stopped,
        "scope": _hunted_tree(scope) if isinstance(scope, Hunted) else _within_tree(scope),
        "scenario": example and example.text(),
        "values": {
            name: quantity(x) if isinstance(x, Real) else None if isinstance(x, Gap) else x for name, x in values
        },
        "why": list(reasons(example)) if example else [],
        "check": example and check_tree(example.analysis),
    }


def _hunted_tree(scope: Hunted) -> Tree:
    def level(covered: Coverage) -> Tree:
        layout = covered.level.layout
        counts = {name: getattr(covered, name) for name in ("tried", "solved", "undecided", "valueless")}
        variables = {name: size or "real" for name, size in zip(layout.names, layout.sizes, strict=True)}
        return {**_rank(covered.level.rank), "variables": variables, "cap": layout.cap, **counts}

    return {
        "options": {name: value for name, value in asdict(scope.options).items() if name != "narrows"},
        "exhausted": [level(covered) for covered in scope.coverage if covered.is_exhausted],
        "sampled": [level(covered) for covered in scope.coverage if not covered.is_exhausted],
        "found_at": scope.instance and _rank(scope.instance.rank),
    }


def _rank(rank: tuple[int, int, int]) -> Tree:
    return dict(zip(("size", "domains", "denominator"), rank, strict=True))


def _within_tree(scope: Within) -> Tree:
    return {
        "ranges": {name: str(span) for name, span in scope.scenario.symbols.items()},
        "refuted": scope.refuted,
        "undecided": scope.undecided,
        "valueless": scope.valueless,
        "point": scope.point and {name: quantity(x) for name, x in scope.point.items()},
    }


def reasons(example: Example) -> Iterator[str]:
    def said(value: Any) -> str:
        return (
            in_full(value) if isinstance(value, Real) else value.value if isinstance(value, Gap) else str(value).lower()
        )

    analysis = example.analysis
    by_value: dict[str, list[str]] = {}
    for name, value in example.values.items():
        by_value.setdefault(said(value), []).append(name)
    facts = (f"{', '.join(names)} {'are' if names[1:] else 'is'} {value}" for value, names in by_value.items())
    yield f"Here {'; '.join(facts)}."
    yield from (line.replace(":    ", ": ").removesuffix(".") + "." for line in invariance_lines(analysis))
    wanted = ("bi-level", "witness", "minimum", *["ERM"] * any(name.startswith("erm") for name in example.values))
    subjects = {"bi-level": "Bi-level IRM", "ERM": "ERM"}
    for label, sentence in explanations(analysis):
        if label in wanted:
            yield sentence.replace("It ", f"{subjects[label]} ", 1) if label in subjects else sentence


def outcome_report(outcome: Outcome, width: int, colour: bool) -> str:
    why: list[Block] = ["", text(" ".join(reasons(outcome.example)))] if outcome.example else []
    return _with_file(rendered([*outcome_blocks(outcome), *why], width, colour), outcome.example)


def outcome_blocks(outcome: Outcome) -> list[Block]:
    scope = outcome.scope
    is_proved = isinstance(scope, Within) and outcome.is_decided and not scope.valueless
    word = "refuted" if outcome.found else "proved" if is_proved else "none found"
    blocks: list[Block] = [
        _headline(word, "red" if outcome.found else "green" if is_proved else "yellow", outcome.claim.text)
    ]
    blocks += _hunt_lines(outcome, scope) if isinstance(scope, Hunted) else _within_lines(outcome, scope)
    if outcome.stopped:
        blocks.append(text(f"{_STOPS[outcome.stopped]}, so this is only what was known by then."))
    return blocks


def _headline(word: str, colour: str, sentence: str) -> Text:
    return Text.assemble(text(f"{word}: ", f"bold {colour}"), text(sentence, "bold"), overflow="fold")


def _with_file(report: str, example: Example | None) -> str:
    """The scenario is not wrapped, so that it can be pasted."""
    return "\n".join([report, "", *map(printable, example.text().splitlines())]) if example else report


def _hunt_lines(outcome: Outcome, scope: Hunted) -> Iterator[Block]:
    options, size = scope.options, "variables" if scope.options.is_gaussian else "|X|·|Y|"
    features = str(options.features).replace("'", "") + ", narrowed to lack the projection on X₁" * options.narrows
    question = [f"{options.model} models", f"E is {_SETS[options.domains]}", f"features: {features}"]
    yield text(" · ".join([*question, f"{options.loss} loss", f"invariance of the {options.invariance}"]), "dim")
    most = phrases.counted(options.max_domains, "training domain")
    bounds = f"at most {most} and denominators up to {options.max_denominator}"
    if scope.instance:
        rank, minimality = scope.instance.rank, _MINIMALITY[outcome.minimality or "unshrunk"].format(bounds)
        domains = phrases.counted(rank[1], "training domain")
        extent = phrases.counted(rank[0], "variable") if options.is_gaussian else f"{size} = {rank[0]}"
        yield text(f"It has {extent}, {domains} and largest denominator {rank[2]}. {minimality}")
    else:
        yield text(f"That is no proof beyond the scope, which is {size} up to {options.max_size}, {bounds}.")
        if valueless := sum(covered.valueless for covered in scope.coverage):
            yield text(
                f"The claim had no value in {valueless:,} of {sum(c.tried for c in scope.coverage):,} scenarios."
            )
    if outcome.minimality != "smallest" and scope.coverage:
        yield ""
        yield table([size, "Domains", "Exhausted", "Only sampled, or in part"], [_coverage_rows(scope.coverage)])


def _coverage_rows(coverage: Sequence[Coverage]) -> Iterator[list[str]]:
    """A denominator counts as exhausted if that is so for every way to split X into variables."""
    for (size, domains), group in groupby(coverage, lambda covered: covered.level.rank[:2]):
        parts = list(group)
        partial = {covered.level.denominator for covered in parts if not covered.is_exhausted}

        def cell(chosen: list[Coverage]) -> str:
            denominators = ", ".join(map(str, sorted({covered.level.denominator for covered in chosen})))
            extras = [(sum(c.solved for c in chosen), "solved for"), (sum(c.undecided for c in chosen), "undecided")]
            counts = [f"{sum(c.tried for c in chosen):,} tried", *(f"{n:,} {what}" for n, what in extras if n)]
            return f"denominator {denominators} ({', '.join(counts)})" if chosen else "–"

        yield [
            str(size),
            str(domains),
            *(cell([c for c in parts if (c.level.denominator in partial) == side]) for side in (False, True)),
        ]


def _within_lines(outcome: Outcome, scope: Within) -> Iterator[Block]:
    ranges = some(f"{name} ∈ {span}" for name, span in scope.scenario.symbols.items())
    yield text(f"{shorten(scope.scenario.title, 120)} · {ranges}", "dim")
    if scope.refuted:
        yield text(f"The claim fails {_where(scope.refuted)}.")
    if scope.undecided:
        yield text(f"It is undecided {_where(scope.undecided)}, apart from the simple points that were tried there.")
    if scope.valueless:
        yield text(f"It is without a value {_where(scope.valueless)}.")
    if scope.point:
        point = ", ".join(phrases.equation(name, x, width=30) for name, x in scope.point.items())
        simplest = "The simplest refuting point" if outcome.minimality == "smallest" else "A refuting point"
        yield text(
            f"{simplest} is {point}." + " No rational one was found, so there is no file." * (not outcome.example)
        )
    elif not scope.undecided:
        yield text("No point of the ranges refutes it.")


def _where(region: Region) -> str:
    return "everywhere" if repr(region) == "always" else f"where {shorten(repr(region), 300)}"


def repair_tree(repair: Repair) -> Tree:
    example = repair.example
    return {
        "format": 1,
        "title": repair.before.scenario.title,
        "repaired": repair.is_repaired,
        "why": None if repair.is_repaired else _obstacle(repair),
        "added": [{"name": a.name, "changes": a.changes, "removes": a.removes, "count": a.count} for a in repair.added],
        "fewest": repair.is_repaired and repair.is_fewest,
        "margin": None if repair.margin is None else quantity(repair.margin),
        "redundant": repair.redundant,
        "redundant_together": repair.spare,
        "verdict_before": repair.before.verdict,
        "verdict": example and example.analysis.verdict,
        "stopped": repair.stopped,
        "scenario": example and example.text(),
        "check": example and check_tree(example.analysis),
    }


def _obstacle(repair: Repair) -> str:
    if repair.stopped:
        return f"{_STOPS[repair.stopped]}."
    found = (repair.example.analysis if repair.example else repair.before).invariances
    left = some((refuted.map.name for refuted in (found.spurious if found else ())), 4)
    if repair.before.scenario.kind == "class-conditional":
        return (
            f"No domain that a scenario can state was found against {left}. With the kernel fixed, another prior or "
            "law of X₁ needs an irrational mean, or is not class-conditional Gaussian."
        )
    return f"None of the domains tried rules out {left}."


def repair_report(repair: Repair, width: int, colour: bool) -> str:
    count, example = len(repair.added), repair.example
    if not repair.is_repaired:
        headline = _headline("not repaired", "yellow", _obstacle(repair))
    elif count:
        fewest = "" if count == 1 else "; no fewer can" if repair.is_fewest else "; no fewer were found"
        headline = _headline(
            "repaired",
            "green",
            f"{phrases.counted(count, 'more training domain')} give{'s' * (count == 1)} I_tr = I{fewest}.",
        )
    else:
        headline = _headline("nothing to add", "green", "I_tr = I already.")
    blocks: list[Block] = [
        headline,
        text(shorten(repair.before.scenario.title, 120), "dim"),
        "",
        labelled(_repair_rows(repair)),
    ]
    return _with_file(rendered(blocks, width, colour), example if count else None)


def _sets(changes: Mapping[str, Any]) -> str:
    return "sets " + some((f"{name} to {x if isinstance(x, str) else 'a new table'}" for name, x in changes.items()), 6)


def _removal(added: Added) -> str:
    if added.count == 0:
        return "It removes no map alone, but gives a later domain something to differ from."
    maps = "spurious maps" if added.count is None else phrases.counted(added.count, "spurious map")
    named = added.removes[:6]
    others = max(added.count or 0, len(added.removes)) - len(named)
    return f"It removes {maps}" + f": {some(named)}{f' and {others:,} more' * bool(others)}" * bool(named) + "."


def _repair_rows(repair: Repair) -> Iterator[tuple[str, str]]:
    tests = [changes.name for changes in repair.before.scenario.test]
    for added in repair.added:
        what = "It is a test domain." if added.name in tests else f"It {_sets(added.changes)}."
        yield shorten(added.name, 20), f"{what} {_removal(added)}"
    if repair.margin is not None:
        yield "margin", f"The training conditionals now differ by {brief(repair.margin)} or more on each map named."
    if repair.example:
        after = repair.example.analysis
        failed = [f"({name})" for name, condition in after.conditions.items() if condition.holds is False]
        reason = (
            f", with {', '.join(failed)} failing"
            if failed
            else ", although I_tr = I" * (after.verdict == "not-optimal")
        )
        change = f"It was {repair.before.verdict}, and is now" if repair.before.verdict != after.verdict else "It is"
        yield "verdict", f"{change} {after.verdict}{reason * (after.verdict != 'optimal')}."
    if repair.is_repaired and not repair.stopped:
        together = f" {some(repair.spare)} can go together." * (len(repair.spare) > 1)
        alone = " They cannot all go." * (len(repair.spare) < len(repair.redundant))
        each = f"I_tr = I still holds without {'any one of ' * (len(repair.redundant) > 1)}{some(repair.redundant)}."
        yield "redundant", f"{each}{alone}{together}" if repair.redundant else "None: each training domain is needed."
