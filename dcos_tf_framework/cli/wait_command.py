import sys

import click

from . import arguments, display, lookup


@click.command("wait")
@click.argument("name")
@arguments.from_afar
def command(name: str, **way: str) -> None:
    """Wait for a job's verdict, and exit with it.

    Ctrl-C ends the waiting and leaves the job alone.

    Example: dcos-tf wait mnist
    """
    status = lookup.job_named(name, **way).wait()
    display.verdict(status)
    sys.exit(display.exit_code(status))
