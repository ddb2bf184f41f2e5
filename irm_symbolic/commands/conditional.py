"""`conditional`."""

import argparse

from irm_symbolic.api.checking import conditional, load
from irm_symbolic.commands.output import Exit, show


def run(arguments: argparse.Namespace) -> Exit:
    scenario = load(arguments.scenario, dict(arguments.set))
    given = ",".join(arguments.given) if arguments.given else None
    show(result := conditional(scenario, given, timeout=arguments.timeout), arguments, scenario.notes)
    return Exit.ANSWERED if result.is_decided else Exit.UNDECIDED
