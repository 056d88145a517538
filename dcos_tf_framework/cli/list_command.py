import json
import time

import click

from ..client.jobs import VERDICTS, Job
from ..scheduler.home import Home
from ..spec.errors import BadInput, Problem
from . import arguments, display


@click.command("list")
@arguments.as_json
def command(as_json: bool) -> None:
    """List the jobs that have been run and not uninstalled.

    Example: dcos-tf list
    """
    found = []
    for home in Home.all():
        try:
            found.append(Job(home.name).status())
        except BadInput:
            pass  # It is just being created or removed.
        except Problem as problem:
            display.note(f"warning: {problem}")
    if as_json:
        click.echo(json.dumps(found, indent=2))
        return
    rows = [["NAME", "STATE", "ATTEMPT", "STARTED", "MASTER"]]
    for job in found:
        started = time.strftime("%Y-%m-%d %H:%M", time.localtime(job["created"]))
        unattended = not job["scheduler_alive"] and job["state"] not in VERDICTS
        state = job["state"] + " (no scheduler)" * unattended
        rows.append([job["name"], state, job["attempt"], started, job["master"]])
    display.table(rows)
