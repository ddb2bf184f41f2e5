"""The commands and their options."""

import argparse
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from irm_symbolic import limits

_EXITS = "exit status: 0 answered, 1 an `expect` line failed, 2 bad input or past a limit, 3 undecided"


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="irm-symbolic", description="An exact theorem explorer for Invariant Risk Minimization.", epilog=_EXITS
    )
    top.add_argument("--version", action="version", version=f"%(prog)s {_version()}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")
    _scenario_command(
        commands,
        "check",
        "decide I_tr = I, solve the bi-level problem and compare it with the o.o.d. minimiser",
        "irm-symbolic check scenarios/template.yaml --set noise=1/5",
    )
    conditional = _scenario_command(
        commands,
        "conditional",
        "print P(Y | Φ(X)) in each listed domain",
        'irm-symbolic conditional scenarios/colored-mnist.yaml --given "shape, shape * colour"',
    )
    conditional.add_argument(
        "--given", action="append", metavar="A,B", help="variables or expressions (default: all observed variables)"
    )
    return top


def _version() -> str:
    try:
        return version("irm-symbolic")
    except PackageNotFoundError:
        return "(not installed)"


def _scenario_command(commands: Any, name: str, summary: str, example: str) -> argparse.ArgumentParser:
    command: argparse.ArgumentParser = commands.add_parser(
        name,
        help=summary,
        description=f"{summary[0].upper()}{summary[1:]}.",
        epilog=f"example:\n  {example}\n\n{_EXITS}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    command.add_argument("scenario", help="a scenario file, in YAML")
    command.add_argument(
        "--set",
        action="append",
        default=[],
        type=_assignment,
        metavar="NAME=VALUE",
        help="replace an entry of `parameters`, or of one domain (e1.beta=0.3); may be repeated",
    )
    command.add_argument(
        "--timeout",
        type=_seconds,
        default=limits.DEFAULT_SECONDS,
        metavar="SECONDS",
        help="stop with what is known after this long; inf for no limit (default: %(default)s)",
    )
    command.add_argument("--json", action="store_true", help="print one JSON document instead of the report")
    return command


def _assignment(text: str) -> tuple[str, str]:
    name, _, value = map(str.strip, text.partition("="))
    if not name or not value:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE; write, for instance, alpha=1/10")
    return name, value


def _seconds(text: str) -> float:
    try:
        if float(text) >= 0:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds; write, for instance, 60")
