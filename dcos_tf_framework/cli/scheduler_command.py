import os

import click

from ..dcos.app import App
from ..dcos.marathon import Marathon


@click.command("scheduler")
def command() -> None:
    """What Marathon starts. It takes its options from the environment.

    Example: dcos package install beta-tensorflow --options=examples/mnist.json
    """
    Marathon(App(dict(os.environ))).run()
