"""Arguments that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])


def _together(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


options_file = _together(
    click.argument("file", type=click.Path(path_type=Path)),
    click.option(
        "--set",
        "sets",
        multiple=True,
        metavar="KEY=VALUE",
        help="Override an option, as in worker.count=4 or job_context.steps=100.",
    ),
    click.option("--strict", is_flag=True, help="Make an unknown key an error."),
)

launch = _together(
    options_file,
    click.option("--fresh", is_flag=True, help="Move the old contents of log_dir aside."),
    click.option("--master", default="local", show_default=True, help="Where the job runs."),
)

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
