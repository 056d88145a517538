"""What every route shares."""

import asyncio
import hmac
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tornado.locks import Condition
from tornado.web import HTTPError, RequestHandler

from dcos_tf_wrapper.protocol import TOKEN_HEADER

from ...lifecycle.state import Job
from ..core import Scheduler
from ..logs import LogWriter
from ..messages import Orders
from ..storage.remote import Remote
from .uploads import Uploads


@dataclass
class Shared:
    scheduler: Scheduler
    logs: LogWriter
    orders: Orders
    code: Path
    uploads: Uploads
    remotes: Mapping[str, Remote]
    news: dict[str, Condition] = field(default_factory=dict)
    """For each task, what wakes its waiting polls."""
    last_report: dict[tuple[str, int], int] = field(default_factory=dict)
    errands: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    """For each task, what its wrapper is asked to do beside the job."""

    def wake(self, old: Job, new: Job, changed: set[str]) -> None:
        before, after = ((job.epoch, job.attempt, self.orders.led(job)) for job in (old, new))
        for task in self.news.keys() if before != after else changed:
            self.notify(task)

    def notify(self, task: str) -> None:
        if task in self.news:
            self.news[task].notify_all()


class Refusal(HTTPError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(status)
        self.message = message


class BaseHandler(RequestHandler):
    def set_default_headers(self) -> None:
        self.clear_header("Server")
        self.set_header("X-Content-Type-Options", "nosniff")
        self.set_header("Cache-Control", "no-store")

    def compute_etag(self) -> None:
        return None

    def has_token(self, expected: str) -> bool:
        given = self.request.headers.get(TOKEN_HEADER, "")
        return hmac.compare_digest(given.encode(), expected.encode())

    def require_token(self, expected: str) -> None:
        if not self.has_token(expected):
            raise Refusal(401, f"this needs the right token in {TOKEN_HEADER}")

    def write_error(self, status_code: int, **kwargs: Any) -> None:
        error = kwargs.get("exc_info", (None, None))[1]
        self.finish({"error": error.message if isinstance(error, Refusal) else self._reason})

    async def stored_by(self, scheduler: Scheduler, change: Callable[[], None]) -> None:
        """Make a change on the scheduler's thread, and return once it is safe."""
        done, loop = asyncio.Event(), asyncio.get_running_loop()

        def apply() -> None:
            change()
            scheduler.after_store(acknowledge)

        def acknowledge() -> None:
            loop.call_soon_threadsafe(done.set)

        scheduler.call(apply)
        await done.wait()


class Handler(BaseHandler):
    def initialize(self, shared: Shared) -> None:
        self.shared = shared
        self.scheduler = shared.scheduler
        self.run = shared.scheduler.current

    async def stored(self, change: Callable[[], None]) -> None:
        await self.stored_by(self.scheduler, change)

    async def send_file(self, path: Path) -> None:
        self.set_header("Content-Type", "application/octet-stream")
        self.set_header("Content-Length", path.stat().st_size)
        with path.open("rb") as file:
            while block := file.read(1 << 18):
                self.write(block)
                await self.flush()


class NotFound(Handler):
    def prepare(self) -> None:
        raise Refusal(404, "no such route")
