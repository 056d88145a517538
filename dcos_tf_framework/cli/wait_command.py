import sys

import click

from ..client.jobs import Job
from . import display


@click.command("wait")
@click.argument("name")
def command(name: str) -> None:
    """Wait for a job's verdict, and exit with it.

    Ctrl-C ends the waiting and leaves the job alone.

    Example: dcos-tf wait mnist
    """
    status = Job(name).wait()
    display.verdict(status)
    sys.exit(display.exit_code(status))
