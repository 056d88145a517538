"""What every route shares."""

import asyncio
import contextlib
import hmac
import uuid
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tornado.locks import Condition
from tornado.web import HTTPError, RequestHandler

from dcos_tf_wrapper.protocol import TOKEN_HEADER

from ...lifecycle.state import ACTIVE, Job
from ..core import Scheduler
from ..logs import LogWriter
from ..messages import Orders, commands_differ
from ..storage.remote import Remote
from .uploads import Uploads

ERRAND_SECONDS = 25


@dataclass
class Shared:
    scheduler: Scheduler
    logs: LogWriter
    orders: Orders
    code: Path
    uploads: Uploads
    remotes: Mapping[str, Remote]
    user_token: str
    news: dict[str, Condition] = field(default_factory=dict)
    """For each task, what wakes its waiting polls."""
    last_report: dict[tuple[str, int], int] = field(default_factory=dict)
    errands: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    """For each task, what its wrapper is asked to do beside the job."""
    answers: dict[tuple[str, str], "asyncio.Future[Any]"] = field(default_factory=dict)
    """By task and errand."""

    @contextlib.contextmanager
    def errand(self, task: str, kind: str, **facts: Any) -> Iterator["asyncio.Future[Any]"]:
        """Keep an errand in a task's order for the length of the block."""
        errand = {"id": uuid.uuid4().hex, "kind": kind, **facts}
        self.errands.setdefault(task, []).append(errand)
        self.answers[task, errand["id"]] = asyncio.get_running_loop().create_future()
        self.notify(task)
        try:
            yield self.answers[task, errand["id"]]
        finally:
            self.errands[task].remove(errand)
            del self.answers[task, errand["id"]]

    async def ask(self, tasks: list[str], kind: str) -> dict[str, Any]:
        """The answers of those tasks that give one in time."""
        with contextlib.ExitStack() as stack:
            asked = {task: stack.enter_context(self.errand(task, kind)) for task in tasks}
            if asked:
                await asyncio.wait(asked.values(), timeout=ERRAND_SECONDS)
        answers = {task: future.result() for task, future in asked.items() if future.done()}
        return {task: answer for task, answer in answers.items() if answer is not None}

    async def stacks(self) -> dict[str, str]:
        tasks = (self.scheduler.published.tasks[name] for name in self.scheduler.current.spec.tasks)
        running = [task.name for task in tasks if task.in_gang and task.state in ACTIVE]
        if self.scheduler.current.spec.tfjob:
            return dict.fromkeys(running, "(a TFJob's container has no wrapper to read its stacks)")
        answers = await self.ask(running, "stacks")
        return {name: str(answers.get(name, "(its wrapper does not answer)")) for name in running}

    def wake(self, old: Job, new: Job, changed: set[str]) -> None:
        before, after = (
            (j.epoch, j.attempt, j.round, j.checking, self.orders.led(j)) for j in (old, new)
        )
        concerned = (task for task in changed if commands_differ(old, new, task))
        for task in self.news.keys() if before != after else concerned:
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
