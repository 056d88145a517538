from functools import partial
from pathlib import Path

import click

from ..client import results
from ..client.jobs import Job, require_task
from ..spec.errors import BadInput
from . import arguments, lookup


@click.command("cp")
@click.argument("source", metavar="NAME:PATH")
@click.argument("destination", metavar="DEST")
@click.option("--task", help="Whose volume, where each task has its own.  [default: the leader]")
@arguments.another_way
def command(source: str, destination: str, task: str | None, namespace: str, **way: str) -> None:
    """Copy results out of a job's log_dir.

    An empty PATH is all that log_dir holds.

    Example: dcos-tf cp mnist: results
    """
    name, colon, path = source.partition(":")
    if not colon:
        raise BadInput(f"write the source as NAME:PATH, or as {source}: for all of log_dir")
    if target := lookup.cluster_of(name, way["master"], namespace):
        far = lookup.cluster_job(name, target)
        tasks = far.task_names()
        require_task(name, task, tasks)
        copy = partial(results.copy_by, far.fetch, task or tasks[0], path)
    else:
        job = Job(name)
        job.reach_by(**way)
        copy = partial(results.copy, job, path, task=task)
    if destination.endswith("/"):
        Path(destination).mkdir(parents=True, exist_ok=True)
    click.echo(f"Copied to {copy(Path(destination))}")
