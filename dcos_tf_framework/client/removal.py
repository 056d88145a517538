"""Stops a job's scheduler, and frees what the job holds."""

import contextlib
import os
import shutil
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ..backends.target import Target
from ..lifecycle.gang import CONFIRM_SECONDS
from ..scheduler import records
from ..scheduler.home import Home
from ..scheduler.loop import Loop
from ..scheduler.records import Run, Snapshot
from ..scheduler.service import backend_of
from ..spec.errors import Problem
from ..spec.findings import mask_url
from . import calls
from .stored import StoredJob


def stop_scheduler(home: Home, snapshot: Snapshot) -> None:
    """Cancel the job if it runs, and return once its scheduler has ended."""
    deadline = time.monotonic() + snapshot.run.spec.policy.kill_grace + 3 * CONFIRM_SECONDS
    asked = False
    while home.is_locked():
        if time.monotonic() > deadline:
            raise Problem(f"the scheduler of {home.name} does not stop; see {home.scheduler_log}")
        asked = asked or _ask_to_stop(home)
        time.sleep(0.05)


def remove_job(job: StoredJob, force: bool, say: Callable[[str], None]) -> str:
    """Return what to tell the user."""
    local_results = sorted(job.home.folder.glob("log_dir*"))
    uninstall(job.home, job.snapshot, force, say, job.run.target)
    deleted = [f"Deleted {path}" for path in local_results if not path.exists()]
    log_dir = job.run.log_dir
    kept = "" if log_dir.volume else f" Its results stay in {mask_url(log_dir.path)}"
    return "\n".join([*deleted, f"{job.name} is uninstalled.{kept}"])


def uninstall(
    home: Home,
    snapshot: Snapshot,
    force: bool,
    say: Callable[[str], None],
    target: Target | None = None,
) -> None:
    """With `force`, the job is forgotten even if its cluster cannot be cleaned.

    `target` is the way to its cluster, if that is no longer the stored one.
    """
    stop_scheduler(home, snapshot)
    lock = home.lock()
    if lock is None:
        raise Problem(f"{home.name} was started again while it was being uninstalled")
    try:
        run = (home.read() or snapshot).run
        run = replace(run, target=target or run.target)
        with contextlib.closing(home.open_store()) as store:
            try:
                _free(home, run, Loop(store, say))
            except Problem as problem:
                if not force:
                    advice = "Repeat the uninstall later, or add --force to forget what remains"
                    raise Problem(f"{problem}. {advice}") from None
                say(f"warning: {problem}")
            # The state goes last, so that an interrupted uninstall can be repeated.
            _remove_data(home, None if run.log_dir.volume else Path(run.log_dir.path))
            store.destroy()
        home.remove()
    finally:
        os.close(lock)


def forget_if_dangling(name: str) -> bool:
    """Remove a home whose state was in ZooKeeper, and no longer is."""
    for home in Home.all():
        if home.name == name.strip("/") and home.state_url and home.read() is None:
            _remove_data(home, None)
            home.remove()
            return True
    return False


def _free(home: Home, run: Run, loop: Loop) -> None:
    with contextlib.closing(backend_of(home, run)) as backend:

        def begin() -> None:
            backend.uninstall(loop, run.id, loop.stop)
            loop.change({records.UNINSTALLING: True})

        loop.call(begin)
        loop.run()


def _remove_data(home: Home, shared: Path | None) -> None:
    for path in home.folder.iterdir():
        if path.is_symlink():
            path.unlink()
        elif path.is_dir() and not (shared and shared.is_relative_to(path)):
            shutil.rmtree(path)


def _ask_to_stop(home: Home) -> bool:
    with contextlib.suppress(Problem), calls.call(home, "POST", "/v1/stop") as response:
        return response.status == 202
    return False
