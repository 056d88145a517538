from pathlib import Path
from typing import Any

import click

from ..backends.target import Target
from ..client import launch
from ..scheduler import detached
from ..spec import options
from . import arguments, display


@click.command("install")
@arguments.launch
def command(
    file: Path, sets: list[str], strict: bool, fresh: bool, state: str, **target: Any
) -> None:
    """Start a job in the background.

    After the verdict its scheduler and TensorBoard stay until uninstall.

    Example: dcos-tf install examples/mnist.json && dcos-tf wait mnist
    """
    given = options.load(file, sets, strict)
    with launch.claim(given, Target(**target), state, fresh, True, display.note) as claim:
        detached.start(claim.home, claim.lock)
    name = claim.home.name
    click.echo(f"{name} is installed. Follow it with: dcos-tf logs -f {name}")
