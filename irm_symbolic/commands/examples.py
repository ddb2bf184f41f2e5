"""`examples`."""

import argparse

from irm_symbolic.api.examples import examples
from irm_symbolic.commands.output import Exit, show


def run(arguments: argparse.Namespace) -> Exit:
    show(examples(arguments.names, arguments.to), arguments)
    return Exit.ANSWERED
