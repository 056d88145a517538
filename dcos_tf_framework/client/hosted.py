"""A job whose scheduler is a thread of this process."""

from collections.abc import Iterator
from concurrent.futures import Future, wait
from threading import Thread
from typing import Any

from ..scheduler import status
from ..scheduler.home import Home
from ..scheduler.logs import Line, LogReader
from ..scheduler.records import Run
from ..scheduler.service import Service
from .stored import StoredJob


class HostedJob(StoredJob):
    """The caller holds the home's lock."""

    def __init__(self, home: Home, run: Run) -> None:
        super().__init__(home.name)
        self._service = Service(home, run)
        self._serving: Future[None] = Future()
        Thread(target=self._serve, daemon=True).start()

    def status(self) -> dict[str, Any]:
        alive, job = not self._serving.done(), self._service.scheduler.published
        described = status.describe(self.run, job, self.home.logs(self.run.id))
        return described | {"scheduler_alive": alive}

    def logs(self, task: str | None, attempt: int | None, follow: bool) -> Iterator[Line | None]:
        """Until the scheduler has ended, and raises what has ended it."""
        reader, over = LogReader(self.home.logs(self.run.id), task, attempt), False
        while not over:
            over = bool(wait([self._serving], timeout=0.05).done)
            yield from reader.read()
            yield None
        self._serving.result()

    def cancel(self, reason: str, at_once: bool) -> None:
        self._service.scheduler.cancel(reason, at_once)

    def _serve(self) -> None:
        try:
            self._service.serve()
        except BaseException as error:
            self._serving.set_exception(error)
        else:
            self._serving.set_result(None)
