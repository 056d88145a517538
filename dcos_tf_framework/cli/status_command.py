import json
import time
from typing import Any

import click

from . import arguments, display

_FACTS = ("name", "state", "reason", "attempt", "master", "log_dir", "tensorboard_url")
_COLUMNS = ("name", "state", "address", "pid", "exit_code")


@click.command("status")
@click.argument("name")
@arguments.as_json
@arguments.by_url
def command(name: str, as_json: bool, **way: str) -> None:
    """Show a job's state and its tasks.

    Example: dcos-tf status mnist --json
    """
    status = arguments.job_named(name, **way).status()
    if as_json:
        click.echo(json.dumps(status, indent=2))
        return
    facts = [(f"{key}:", status[key]) for key in _FACTS if status[key]]
    facts += [(f"attempt {f['attempt']}:", _when_and_where(f)) for f in status["failures"]]
    display.table(facts + [("warning:", warning) for warning in status["warnings"]])
    click.echo()
    heading = ["TASK", "STATE", "ADDRESS", "PID", "EXIT"]
    display.table([heading, *([task[key] for key in _COLUMNS] for task in status["tasks"])])
    if status["detail"]:
        click.echo("\n" + display.plain(status["detail"]))


def _when_and_where(failure: dict[str, Any]) -> str:
    when = time.strftime("%H:%M:%S", time.localtime(failure["time"]))
    return f"{when} on {failure['host'] or 'no host'}: {failure['reason']}"
