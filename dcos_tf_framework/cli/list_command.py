import contextlib
import json
import time
from typing import Any

import click

from ..client.jobs import VERDICTS
from ..scheduler.home import Home
from ..spec.errors import BadInput, NoSuchJob, Problem
from . import arguments, display, lookup


@click.command("list")
@arguments.as_json
@arguments.on_kubernetes
def command(as_json: bool, master: str, namespace: str) -> None:
    """List the jobs that have been run from here and not uninstalled.

    With --master or --namespace, list those of a Kubernetes namespace, whoever has run them.

    Example: dcos-tf list
    """
    found: list[dict[str, Any]] = []
    for name in _names(master, namespace):
        try:
            # One that is absent is just being created or removed.
            with contextlib.suppress(NoSuchJob):
                found.append(lookup.job_named(name, master, namespace).status())
        except Problem as problem:
            display.note(f"warning: {name}: {problem}")
    if as_json:
        click.echo(json.dumps(found, indent=2))
        return
    rows = [["NAME", "STATE", "ATTEMPT", "STARTED", "MASTER"]]
    for job in found:
        started = time.strftime("%Y-%m-%d %H:%M", time.localtime(job["created"]))
        unattended = not job["scheduler_alive"] and job["state"] not in VERDICTS
        state = job["state"] + " (no scheduler)" * unattended
        where = job["master"] + (f" ({job['namespace']})" if job["namespace"] else "")
        rows.append([job["name"], state, job["attempt"], started, where])
    display.table(rows)


def _names(master: str, namespace: str) -> list[str]:
    if not (master or namespace):
        return [home.name for home in Home.all()]
    from ..kubernetes import job, record

    target = lookup.cluster_of("", master, namespace)
    if target is None:
        raise BadInput("here --master is only for Kubernetes, as k8s://[CONTEXT]")
    return record.jobs_in(job.connect(target)[0])
