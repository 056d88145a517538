from pathlib import Path
from typing import Any

import click

from ..client import launch
from ..scheduler import detached
from ..spec import options
from . import arguments, display


@click.command("install")
@arguments.launch
def command(
    file: Path, sets: list[str], strict: bool, fresh: bool, state: str, **flags: Any
) -> None:
    """Start a job in the background.

    After the verdict its scheduler and TensorBoard stay until uninstall.

    Example: dcos-tf install examples/mnist.json && dcos-tf wait mnist
    """
    given = options.load(file, sets, strict)
    target, name = arguments.target(state, **flags), given.values["service"]["name"]
    if target.is_kubernetes:
        from ..kubernetes import submission

        with submission.submitted(given, target, fresh, True, display.note):
            pass
    else:
        with launch.claim(given, target, state, fresh, True, display.note) as claim:
            detached.start(claim.home, claim.lock)
    click.echo(f"{name} is installed. Follow it with: dcos-tf logs -f {name}")
