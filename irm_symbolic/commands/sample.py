"""`sample`."""

import argparse

from irm_symbolic.api.checking import load
from irm_symbolic.api.sampling import sample
from irm_symbolic.commands.output import Exit, show


def run(arguments: argparse.Namespace) -> Exit:
    scenario, options = (
        load(arguments.scenario, dict(arguments.set)),
        {"seed": arguments.seed, "counts": arguments.counts},
    )
    show(sample(scenario, arguments.n, arguments.out, timeout=arguments.timeout, **options), arguments, scenario.notes)
    return Exit.ANSWERED
