"""Run one command, and turn what goes wrong into a message and an exit status."""

import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from irm_symbolic.commands.arguments import parser
from irm_symbolic.commands.output import Exit
from irm_symbolic.errors import ScenarioError


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = parser().parse_args(argv)
    try:
        return int(import_module(f"irm_symbolic.commands.{arguments.command}").run(arguments))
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
