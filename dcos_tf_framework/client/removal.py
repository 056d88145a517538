"""Stops a job's scheduler, and frees what the job holds."""

import contextlib
import http.client
import os
import shutil
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from dcos_tf_wrapper.protocol import TOKEN_HEADER

from ..lifecycle.gang import CONFIRM_SECONDS
from ..scheduler.home import Home
from ..scheduler.loop import Loop
from ..scheduler.records import Snapshot
from ..scheduler.service import backend_of
from ..scheduler.store import FileStore
from ..spec.errors import Problem


def stop_scheduler(home: Home, snapshot: Snapshot) -> None:
    """Cancel the job if it runs, and return once its scheduler has ended."""
    deadline = time.monotonic() + snapshot.run.spec.policy.kill_grace + 2 * CONFIRM_SECONDS
    asked = False
    while home.is_locked():
        if time.monotonic() > deadline:
            raise Problem(f"the scheduler of {home.name} does not stop; see {home.scheduler_log}")
        asked = asked or _ask_to_stop(home)
        time.sleep(0.05)


def uninstall(home: Home, snapshot: Snapshot, say: Callable[[str], None]) -> None:
    stop_scheduler(home, snapshot)
    lock = home.lock()
    if lock is None:
        raise Problem(f"{home.name} was started again while it was being uninstalled")
    try:
        run = (home.read() or snapshot).run
        backend = backend_of(home, run)
        with contextlib.closing(FileStore(home.state)) as store, contextlib.closing(backend):
            loop = Loop(store, say)
            loop.call(partial(backend.uninstall, loop, run.id, loop.stop))
            loop.run()
        _remove(home, None if run.log_dir.volume else Path(run.log_dir.path))
    finally:
        os.close(lock)


def _remove(home: Home, shared: Path | None) -> None:
    """The state goes last, so that an interrupted uninstall can be repeated."""
    for path in sorted(home.folder.iterdir(), key=lambda path: path.name.startswith("state.db")):
        if shared and shared.is_relative_to(path):
            continue
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
    with contextlib.suppress(OSError):
        home.folder.rmdir()


def _ask_to_stop(home: Home) -> bool:
    try:
        url, token = home.url_file.read_text().strip(), home.token_file.read_text().strip()
        connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=5)
        with contextlib.closing(connection):
            connection.request("POST", "/v1/stop", b"", {TOKEN_HEADER: token})
            return connection.getresponse().status == 202
    except (OSError, http.client.HTTPException):
        return False
