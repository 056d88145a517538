import os

import click

from ..backends.kubernetes.backend import Installation


@click.command("scheduler")
def command() -> None:
    """What Marathon or a pod starts. It takes its settings from the environment.

    Example: dcos package install beta-tensorflow --options=examples/mnist.json
    """
    if installation := Installation.here():
        from ..kubernetes import resident

        resident.main(installation)
    from ..dcos.app import App
    from ..dcos.marathon import Marathon

    Marathon(App(dict(os.environ))).run()
