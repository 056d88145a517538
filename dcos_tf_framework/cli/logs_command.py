import sys

import click

from . import arguments, display, lookup


@click.command("logs")
@click.argument("name")
@click.argument("task", required=False)
@click.option("-f", "--follow", is_flag=True, help="Go on until the job has its verdict.")
@click.option("--attempt", type=click.IntRange(min=1), help="Show only this attempt.")
@arguments.from_afar
def command(name: str, task: str | None, follow: bool, attempt: int | None, **way: str) -> None:
    """Print the output of a job, or of one task.

    The task `scheduler` is the job's timeline.

    Example: dcos-tf logs mnist worker-0 --attempt 1
    """
    job = lookup.job_named(name, **way)
    printer = display.Printer(job.task_names())
    for line in job.logs(task, attempt, follow):
        if line is None:
            sys.stdout.flush()
        elif task:
            sys.stdout.write(display.plain(line.text) + "\n")
        else:
            printer.print(line)
    sys.stdout.flush()
