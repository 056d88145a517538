import contextlib
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import click

from ..backends.target import Target
from ..client import launch
from ..client.jobs import Job
from ..scheduler.logs import LogReader
from ..scheduler.service import Service
from ..spec import options
from ..spec.errors import Problem
from ..spec.options import Options
from . import arguments, display

_CANCELLING = "cancelling; Ctrl-C again skips kill_grace"


@click.command("run")
@arguments.launch
def command(
    file: Path, sets: list[str], strict: bool, fresh: bool, state: str, **flags: Any
) -> None:
    """Run a job, follow it, and exit with its verdict.

    FILE is an options file or a TFJob. Ctrl-C cancels the job, and a second one skips kill_grace.
    After a crash, the same command adopts the job.

    Example: dcos-tf run examples/mnist.json --set worker.count=3
    """
    given, target = options.load(file, sets, strict), arguments.target(state, **flags)
    if target.is_kubernetes:
        status = _in_the_cluster(given, target, fresh)
    else:
        status = _here(given, target, state, fresh)
    display.verdict(status)
    sys.exit(display.exit_code(status))


def _here(given: Options, target: Target, state: str, fresh: bool) -> dict[str, Any]:
    """This process is the scheduler."""
    with launch.claim(given, target, state, fresh, False, display.note) as claim:
        service = Service(claim.home, claim.run)
        scheduler = service.scheduler
        hang_up = signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN  # As under nohup.
        _cancel_on(
            [signal.SIGINT, signal.SIGTERM, *[signal.SIGHUP] * hang_up],
            scheduler.cancel,
            lambda text: scheduler.call(lambda: scheduler.say(text)),
        )
        reader = LogReader(claim.home.logs(claim.run.id))
        printer = display.Printer(claim.run.spec.tasks)
        with ThreadPoolExecutor(1) as executor:
            serving = executor.submit(service.serve)
            over = False
            while not over:
                over = bool(wait([serving], timeout=0.05).done)
                with display.optional(sys.stdout):
                    for line in reader.read():
                        printer.print(line)
                    sys.stdout.flush()
            serving.result()
        return Job(claim.home.name).status()


def _in_the_cluster(given: Options, target: Target, fresh: bool) -> dict[str, Any]:
    """This process only follows, so a terminal that closes stops nothing."""
    from ..kubernetes import submission
    from ..kubernetes.proxy import Gone

    def in_background(function: Callable[..., None]) -> Callable[..., None]:
        def quietly(*values: Any) -> None:
            with contextlib.suppress(Problem):
                function(*values)

        return lambda *values: threading.Thread(target=quietly, args=values, daemon=True).start()

    with submission.submitted(given, target, fresh, False, display.note) as job:
        cancel = in_background(job.cancel)

        def cancel_or_leave(reason: str, at_once: bool) -> None:
            if at_once and job.is_out_of_reach:
                raise Problem(f"{job.name} cannot be reached, and goes on: uninstall it later")
            cancel(reason, at_once)

        _cancel_on([signal.SIGINT, signal.SIGTERM], cancel_or_leave, in_background(display.note))
        printer = display.Printer(task["name"] for task in job.poll()["tasks"])
        with contextlib.suppress(Gone):
            for line in job.logs(follow=True):
                with display.optional(sys.stdout):
                    printer.print(line) if line else sys.stdout.flush()
        return job.poll()


def _cancel_on(
    numbers: list[signal.Signals], cancel: Callable[[str, bool], None], say: Callable[[str], None]
) -> None:
    heard: list[int] = []

    def handle(number: int, _: object) -> None:
        again = number == signal.SIGINT and number in heard
        if not heard and number == signal.SIGINT:
            say(_CANCELLING)
        heard.append(number)
        cancel(f"dcos-tf got {signal.Signals(number).name}", again)

    for number in numbers:
        signal.signal(number, handle)
