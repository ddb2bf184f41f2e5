"""Run one command, print its result, and choose the exit status."""

import argparse
import io
import json
import os
import shutil
import sys
from collections.abc import Sequence
from enum import IntEnum

from irm_symbolic import api
from irm_symbolic.budget import OutOfTimeError
from irm_symbolic.commands.arguments import parser
from irm_symbolic.errors import ScenarioError, printable
from irm_symbolic.report.layout import WIDTH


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
        return int(_check(arguments) if arguments.command == "check" else _conditional(arguments))
    except ScenarioError as error:
        print(error, file=sys.stderr)
        return Exit.BAD_INPUT
    except OutOfTimeError:
        print("undecided: the time ran out. Raise --timeout, or narrow the question.", file=sys.stderr)
        return Exit.UNDECIDED
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return Exit.INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or the flush at exit fails too.
        return Exit.BROKEN_PIPE


def _check(arguments: argparse.Namespace) -> Exit:
    result = api.check(api.load(arguments.scenario, dict(arguments.set)), timeout=arguments.timeout)
    _show(result, arguments)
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
    _show(result := api.conditional(scenario, given, timeout=arguments.timeout), arguments)
    return Exit.ANSWERED if result.is_decided else Exit.UNDECIDED


def _show(result: api.CheckResult | api.ConditionalResult, arguments: argparse.Namespace) -> None:
    if arguments.json:
        print(json.dumps(result.to_dict(), indent=2, allow_nan=False), flush=True)
        for note in result.scenario.notes:
            print(f"note: {printable(note)}", file=sys.stderr)
    elif sys.stdout.isatty():
        print(result.report(min(shutil.get_terminal_size().columns, 120), colour=True), flush=True)
    else:
        print(result.report(WIDTH), flush=True)
