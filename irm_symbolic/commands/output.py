"""What every command does with its result."""

import argparse
import json
import logging
import os
import shutil
import sys
import time
from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import TYPE_CHECKING, Any, Protocol

from irm_symbolic.errors import printable

if TYPE_CHECKING:
    from irm_symbolic.report.expectations import Outcome

_SECONDS_BETWEEN_LINES = 2


class Exit(IntEnum):
    ANSWERED = 0
    MISMATCH = 1
    BAD_INPUT = 2
    UNDECIDED = 3
    INTERRUPTED = 130
    BROKEN_PIPE = 141


class Result(Protocol):
    def to_dict(self) -> dict[str, Any]: ...

    def report(self, width: int = ..., colour: bool = ...) -> str: ...


def show(result: Result, arguments: argparse.Namespace, notes: Sequence[str] = ()) -> None:
    if arguments.json:
        print(json.dumps(result.to_dict(), indent=2, allow_nan=False), flush=True)
        for note in notes:
            print(f"note: {printable(note)}", file=sys.stderr)
    elif sys.stdout.isatty():
        print(result.report(min(shutil.get_terminal_size().columns, 120), colour=True), flush=True)
    else:
        print(result.report(), flush=True)


def judged(outcomes: Sequence["Outcome"], is_decided: bool, arguments: argparse.Namespace) -> Exit:
    """Complain of each `expect` line that does not hold."""
    doubts = [outcome for outcome in outcomes if not outcome.holds]
    for outcome in doubts:
        print(printable(outcome.complaint()), file=sys.stderr)
    if any(outcome.holds is False for outcome in doubts):
        if arguments.set:
            print("The `expect` lines are checked even though --set changed the scenario.", file=sys.stderr)
        return Exit.MISMATCH
    return Exit.ANSWERED if is_decided and not doubts else Exit.UNDECIDED


def progress_lines() -> Callable[[str], None]:
    """Now and then, a line on standard error. A short run prints none."""
    last = time.monotonic()

    def tell(message: str) -> None:
        nonlocal last
        if time.monotonic() - last >= _SECONDS_BETWEEN_LINES:
            print(printable(message), file=sys.stderr, flush=True)
            last = time.monotonic()

    return tell


def all_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def processes(arguments: argparse.Namespace) -> int:
    """How many to start on this machine. With a scheduler, dask's log is silenced: its faults get messages of ours."""
    if arguments.scheduler is None:
        return arguments.jobs or all_cores()
    logging.disable(logging.CRITICAL)
    return 1
