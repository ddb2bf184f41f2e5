"""Run one command, print its result, and choose the exit status."""

import argparse
import io
import json
import os
import shutil
import sys
from collections.abc import Sequence
from enum import IntEnum
from pathlib import Path

from irm_symbolic import api
from irm_symbolic.certify.certificates import require_certifiable
from irm_symbolic.commands.arguments import parser
from irm_symbolic.errors import Place, ScenarioError, printable
from irm_symbolic.formats.writing import scenario_text, write_text
from irm_symbolic.report.layout import WIDTH

_Result = api.CheckResult | api.ConditionalResult | api.VerifyResult | api.RecheckResult


class Exit(IntEnum):
    ANSWERED = 0
    MISMATCH = 1
    BAD_INPUT = 2
    UNDECIDED = 3
    INTERRUPTED = 130
    BROKEN_PIPE = 141


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = parser().parse_args(argv)
    try:
        return int(_COMMANDS[arguments.command](arguments))
    except ScenarioError as error:
        print(error, file=sys.stderr)
        return Exit.BAD_INPUT
    except TimeoutError:
        print("undecided: the time ran out. Raise --timeout, or narrow the question.", file=sys.stderr)
        return Exit.UNDECIDED
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return Exit.INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or the flush at exit fails too.
        return Exit.BROKEN_PIPE


def _check(arguments: argparse.Namespace) -> Exit:
    scenario = api.load(arguments.scenario, dict(arguments.set))
    if arguments.certificate:
        _require_another_file(arguments.certificate, arguments.scenario, "--certificate")
        require_certifiable(scenario)
    result = api.check(scenario, timeout=arguments.timeout)
    _show(result, arguments, scenario.notes)
    if arguments.certificate and not result.is_decided:
        print("No certificate was written, because the result is undecided.", file=sys.stderr)
    elif arguments.certificate:
        document = json.dumps(result.certificate(arguments.timeout), indent=1)
        write_text(arguments.certificate, f"{document}\n", Place("--certificate"))
    doubts = [outcome for outcome in result.expectations if not outcome.holds]
    for outcome in doubts:
        print(printable(outcome.complaint()), file=sys.stderr)
    if any(outcome.holds is False for outcome in doubts):
        if arguments.set:
            print("The `expect` lines are checked even though --set changed the scenario.", file=sys.stderr)
        return Exit.MISMATCH
    return Exit.ANSWERED if result.is_decided and not doubts else Exit.UNDECIDED


def _conditional(arguments: argparse.Namespace) -> Exit:
    scenario = api.load(arguments.scenario, dict(arguments.set))
    given = ",".join(arguments.given) if arguments.given else None
    _show(result := api.conditional(scenario, given, timeout=arguments.timeout), arguments, scenario.notes)
    return Exit.ANSWERED if result.is_decided else Exit.UNDECIDED


def _verify(arguments: argparse.Namespace) -> Exit:
    scenario = None if arguments.scenario is None else api.load(arguments.scenario, dict(arguments.set))
    if arguments.set and scenario is None:
        raise ScenarioError(Place("--set"), "there is no scenario to change.", "Give one, or leave out --set.")
    if arguments.out and (scenario is None or scenario.symbols):
        raise ScenarioError(
            Place("--out"), "it needs a scenario with numbers.", "Give one, with --set for each symbol."
        )
    if arguments.out:
        _require_another_file(arguments.out, arguments.scenario, "--out")
    options = {"shape": arguments.shape, "maps": arguments.map, "variant": arguments.variant}
    _show(result := api.verify(scenario, timeout=arguments.timeout, **options), arguments)
    statuses = result.statuses.values()
    if arguments.out and result.pair:
        write_text(arguments.out, scenario_text(result.pair), Place("--out"))
    elif arguments.out and "undecided" not in statuses:
        fix = "It takes `stable`, and a map that depends on X₂ where Y is random. Name one with --map."
        raise ScenarioError(Place("--out"), "nothing was written: no map has a pair of domains against it.", fix)
    return Exit.MISMATCH if "refuted" in statuses else Exit.UNDECIDED if "undecided" in statuses else Exit.ANSWERED


def _recheck(arguments: argparse.Namespace) -> Exit:
    _show(result := api.recheck(arguments.certificate, timeout=arguments.timeout), arguments)
    return Exit.ANSWERED if result.accepted else Exit.MISMATCH


_COMMANDS = {"check": _check, "conditional": _conditional, "verify": _verify, "recheck": _recheck}


def _require_another_file(output: Path, scenario: str, option: str) -> None:
    if output.resolve() == Path(scenario).resolve():
        raise ScenarioError(Place(option), f"{output} is the scenario itself.", "Name another file.")


def _show(result: _Result, arguments: argparse.Namespace, notes: Sequence[str] = ()) -> None:
    if arguments.json:
        print(json.dumps(result.to_dict(), indent=2, allow_nan=False), flush=True)
        for note in notes:
            print(f"note: {printable(note)}", file=sys.stderr)
    elif sys.stdout.isatty():
        print(result.report(min(shutil.get_terminal_size().columns, 120), colour=True), flush=True)
    else:
        print(result.report(WIDTH), flush=True)
