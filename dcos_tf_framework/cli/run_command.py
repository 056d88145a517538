import signal
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import click

from ..backends.target import Target
from ..client import launch
from ..client.jobs import Job
from ..scheduler.core import Scheduler
from ..scheduler.logs import LogReader
from ..scheduler.service import Service
from ..spec import options
from . import arguments, display


@click.command("run")
@arguments.launch
def command(
    file: Path, sets: list[str], strict: bool, fresh: bool, state: str, **target: Any
) -> None:
    """Run a job, follow it, and exit with its verdict.

    Ctrl-C cancels the job, and a second one skips kill_grace. After a crash, the same command
    adopts the job.

    Example: dcos-tf run examples/mnist.json --set worker.count=3
    """
    given = options.load(file, sets, strict)
    with launch.claim(given, Target(**target), state, fresh, False, display.note) as claim:
        service = Service(claim.home, claim.run)
        _cancel_on_signals(service.scheduler)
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
        status = Job(claim.home.name).status()
    display.verdict(status)
    sys.exit(display.exit_code(status))


def _cancel_on_signals(scheduler: Scheduler) -> None:
    heard: list[int] = []

    def cancel(number: int, _: object) -> None:
        again = number == signal.SIGINT and number in heard
        if not heard and number == signal.SIGINT:
            scheduler.call(lambda: scheduler.say("cancelling; Ctrl-C again skips kill_grace"))
        heard.append(number)
        scheduler.cancel(f"dcos-tf got {signal.Signals(number).name}", at_once=again)

    signal.signal(signal.SIGINT, cancel)
    signal.signal(signal.SIGTERM, cancel)
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # As under nohup.
        signal.signal(signal.SIGHUP, cancel)
