import json
from pathlib import Path

import click

from ..spec import findings, job, options
from . import arguments, display


@click.command("check")
@arguments.options_file
@arguments.as_json
def command(file: Path, sets: list[str], strict: bool, as_json: bool) -> None:
    """Validate an options file, without the network.

    With --json, print the options with their defaults filled in and secrets masked.

    Example: dcos-tf check examples/mnist.json --strict
    """
    given = options.load(file, sets, strict)
    for warning in given.warnings:
        display.note(f"warning: {warning}")
    if as_json:
        click.echo(json.dumps(findings.masked(given.values), indent=2))
        return
    spec = job.from_options(given.values)
    roles = ", ".join(f"{role.count} {role.name}{'s' * (role.count > 1)}" for role in spec.roles)
    click.echo(display.plain(f"{file} is valid: {spec.name} has {roles}"))
