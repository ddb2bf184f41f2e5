"""The commands and their options."""

import argparse
import re
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from irm_symbolic import limits
from irm_symbolic.lemmas.results import VARIANT_CLAIMS

_EXITS = "exit status: 0 answered, 1 refuted, rejected or against `expect`, 2 bad input or past a limit, 3 undecided"


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="irm-symbolic", description="An exact theorem explorer for Invariant Risk Minimization.", epilog=_EXITS
    )
    top.add_argument("--version", action="version", version=f"%(prog)s {_version()}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")
    check = _scenario_command(
        commands,
        "check",
        "decide I_tr = I, solve the bi-level problem and compare it with the o.o.d. minimiser",
        "irm-symbolic check scenarios/template.yaml --set noise=1/5",
    )
    check.add_argument("--certificate", type=Path, metavar="FILE", help="also write a certificate, for recheck")
    conditional = _scenario_command(
        commands,
        "conditional",
        "print P(Y | Φ(X)) in each listed domain",
        'irm-symbolic conditional scenarios/colored-mnist.yaml --given "shape, shape * colour"',
    )
    conditional.add_argument(
        "--given", action="append", metavar="A,B", help="variables or expressions (default: all observed variables)"
    )
    verify = _scenario_command(
        commands,
        "verify",
        "carry out the proofs of Lemmas 3 to 6 and Theorems 1 and 2",
        "irm-symbolic verify scenarios/theorem-2.yaml\n  irm-symbolic verify --shape 2,2,2",
        is_optional=True,
    )
    verify.add_argument(
        "--shape", type=_shape, metavar="A,B,C", help="instead, every problem with this |X1|, |X2|, |Y|"
    )
    verify.add_argument("--map", action="append", default=[], help='one more map, such as "X1 + X2^2"; may be repeated')
    verify.add_argument("--out", type=Path, metavar="FILE", help="write the two domains against a map as a scenario")
    verify.add_argument("--variant", choices=VARIANT_CLAIMS, help="try a false statement instead, to see it refuted")
    recheck = _command(commands, "recheck", "check a certificate without the engine", "irm-symbolic recheck proof.json")
    recheck.add_argument("certificate", help="a file written by check --certificate")
    return top


def _version() -> str:
    try:
        return version("irm-symbolic")
    except PackageNotFoundError:
        return "(not installed)"


def _command(commands: Any, name: str, summary: str, example: str) -> argparse.ArgumentParser:
    command: argparse.ArgumentParser = commands.add_parser(
        name,
        help=summary,
        description=f"{summary[0].upper()}{summary[1:]}.",
        epilog=f"example:\n  {example}\n\n{_EXITS}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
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


def _scenario_command(
    commands: Any, name: str, summary: str, example: str, is_optional: bool = False
) -> argparse.ArgumentParser:
    command = _command(commands, name, summary, example)
    command.add_argument("scenario", nargs="?" if is_optional else None, help="a scenario file, in YAML")
    command.add_argument(
        "--set",
        action="append",
        default=[],
        type=_assignment,
        metavar="NAME=VALUE",
        help="replace an entry of `parameters`, or of one domain (e1.beta=0.3); may be repeated",
    )
    return command


def _shape(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"[0-9]{1,9}([,x×][0-9]{1,9}){2}", text := text.replace(" ", "")):
        raise argparse.ArgumentTypeError(f"{text!r} is not three whole numbers; write, for instance, 2,2,2")
    return tuple(map(int, re.split("[,x×]", text)))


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
