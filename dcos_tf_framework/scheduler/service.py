"""Puts a scheduler together for the run that a job's home holds."""

import asyncio
import contextlib
import gc
import logging
import logging.handlers
import resource
import socket
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tornado.web import RequestHandler

from ..backends import choice
from ..backends.base import Backend, Plan
from . import bundle
from .api import routes, server
from .api.shared import Shared
from .api.uploads import Uploads
from .api.watchdog import Watchdog
from .core import Scheduler
from .home import Home, write_private
from .logs import LogWriter
from .messages import Orders
from .records import Run
from .storage.remote import remotes_for_tasks

_LEVELS = {"OFF": 100, "FATAL": 50, "ERROR": 40, "WARN": 30, "INFO": 20}
_OBJECTS_BETWEEN_COLLECTIONS = 50_000
"""Waiting polls are many objects and no garbage. Python's 700 has them searched again and again."""


def backend_of(home: Home, run: Run) -> Backend:
    return choice.create(run.target, run.spec, home.site(run.id, Path(run.folder)))


@dataclass(frozen=True)
class Front:
    """Where and how a scheduler is reached."""

    listener: socket.socket
    url: str
    routes: Sequence[server.Route] = ()
    stays: bool = False
    """It goes on answering when there is no job left to look after."""
    token: str = ""
    """The users' token, where it outlasts a run."""
    uploads: Path | None = None
    """Where copies pass through, if not beside the job's state."""
    handlers: Mapping[str, type[RequestHandler]] = field(default_factory=dict)
    """By path, in place of the usual ones."""


class Service:
    """The caller holds the home's lock."""

    def __init__(self, home: Home, run: Run) -> None:
        self._home, self._run = home, run
        self._store = home.open_store()
        self._backend = backend_of(home, run)
        self._logs = LogWriter(home.logs(run.id))
        self.scheduler = Scheduler(self._store, self._backend, self._logs)

    def serve(
        self, on_ready: Callable[[], None] = lambda: None, front: Front | None = None
    ) -> None:
        home, run, scheduler = self._home, self._run, self.scheduler
        _keep_log(home.scheduler_log, run.spec.service["log_level"])
        _raise_file_limit()
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        wrapper = home.wrapper(run.id)
        if not wrapper.exists():
            # Live wrappers import from this file, so an adopted run keeps the one it has.
            write_private(wrapper, bundle.build())
        front = front or self._listen()
        address, port = front.listener.getsockname()
        near = "127.0.0.1" if address == "0.0.0.0" else address
        write_private(home.url_file, f"http://{near}:{port}\n".encode())
        token = front.token or run.user_token
        write_private(home.token_file, f"{token}\n".encode())
        uploads, remotes = Uploads(front.uploads or wrapper.parent), remotes_for_tasks(run.spec)
        code = home.code(run.id)
        shared = Shared(scheduler, self._logs, Orders(run), code, uploads, remotes, token)
        table = [*front.routes, *routes.for_scheduler(wrapper.read_bytes(), shared, front.handlers)]
        plan = Plan(
            run.id,
            wrapper,
            front.url,
            home.url_file,
            run.task_token,
            scheduler.job,
            self._logs,
            run.fresh,
        )
        with contextlib.closing(self._store), server.serving(front.listener, table) as api:
            scheduler.on_publish = lambda *news: api.call_soon_threadsafe(shared.wake, *news)
            scheduler.call(lambda: scheduler.after_store(on_ready))
            scheduler.call(self._watch_home)
            # A TFJob's command gives no sign of its progress.
            if not run.spec.tfjob:
                asyncio.run_coroutine_threadsafe(Watchdog(shared).watch(), api)
            scheduler.serve(plan, front.stays)

    def _watch_home(self) -> None:
        """Without its home, nobody could reach this scheduler to stop it."""
        if self._home.token_file.exists():
            self.scheduler.call_later(2, self._watch_home)
        else:
            self.scheduler.cancel(f"{self._home.folder} was deleted")

    def _listen(self) -> Front:
        """Tasks on a cluster know the scheduler by its port, so it returns to the one it had."""
        address, host, asked = self._backend.api_address()
        before = self.scheduler.stored.get("api", {}).get("port", 0)
        listener = server.listen(address, asked, before)
        port = listener.getsockname()[1]
        self.scheduler.change({"api": {"port": port}})
        return Front(listener, f"http://{host}:{port}")


def _keep_log(path: Path, level: str) -> None:
    handler = logging.handlers.RotatingFileHandler(path, maxBytes=4 << 20, backupCount=1)
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    root = logging.getLogger()
    root.handlers = [*(h for h in root.handlers if not isinstance(h, type(handler))), handler]
    # Only our own lines follow `log_level`. A library's detail would hold tokens and secrets.
    logging.getLogger("dcos_tf_framework").setLevel(_LEVELS.get(level, logging.DEBUG))


def _raise_file_limit() -> None:
    """Each wrapper keeps up to two connections open."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        wanted = 16384 if hard == resource.RLIM_INFINITY else min(hard, 16384)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
