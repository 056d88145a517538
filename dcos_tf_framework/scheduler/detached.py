"""The scheduler of an installed job, in a process that outlives the command."""

import os
import subprocess
import sys
import threading

from ..spec.errors import Problem
from .home import Home, jobs_folder

_READY = "ready"


def start(home: Home, lock: int) -> None:
    """Hand the lock to a new process, and return once that serves."""
    with home.scheduler_log.open("ab") as log:
        process = subprocess.Popen(
            [sys.executable, "-m", __name__, home.name],
            cwd="/",
            env={**os.environ, "DCOS_TF_HOME": str(jobs_folder().parent)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            pass_fds=[lock],
            start_new_session=True,
            text=True,
        )
    assert process.stdout
    with process.stdout:
        answer = process.stdout.read().strip()
    threading.Thread(target=process.wait, daemon=True).start()
    if answer != _READY:
        raise Problem(answer or f"the scheduler did not start; see {home.scheduler_log}")


def _answer(text: str) -> None:
    print(text, flush=True)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())


def _main(name: str) -> None:
    from .service import Service

    home = Home(name)
    try:
        snapshot = home.read()
        assert snapshot is not None
        Service(home, snapshot.run).serve(lambda: _answer(_READY))
    except Problem as problem:
        _answer(str(problem))
        sys.exit(problem.exit_code)


if __name__ == "__main__":
    _main(sys.argv[1])
