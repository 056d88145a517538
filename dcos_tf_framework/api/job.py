"""One job, wherever it runs."""

import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import cast

from ..client.source import VERDICTS, Source
from ..scheduler.logs import Line
from ..spec.errors import as_problems
from .shapes import Status


class Job:
    """Made by `submit` and `find`. Every method may raise a Problem."""

    def __init__(self, source: Source) -> None:
        self._source = source

    def __repr__(self) -> str:
        return f"<Job {self.name}>"

    @property
    def name(self) -> str:
        return self._source.name

    @as_problems()
    def status(self) -> Status:
        return cast(Status, self._source.status())

    def wait(self, timeout: float | None = None) -> Status:
        """Return the status with the verdict, whichever that is, or raise TimeoutError."""
        began = time.monotonic()
        while (status := self._source.poll())["state"] not in VERDICTS:
            if timeout is not None and time.monotonic() - began >= timeout:
                raise TimeoutError(f"{self.name} is still {status['state']} after {timeout:g} s")
            time.sleep(self._source.pause(status))
        return cast(Status, status)

    def logs(
        self,
        task: str | None = None,
        *,
        attempt: int | None = None,
        follow: bool = False,
        on_pause: Callable[[], object] = lambda: None,
    ) -> Iterator[Line]:
        """The lines so far, or with `follow` all until the verdict.

        The task `scheduler` is the job's timeline. `on_pause` is called when lines run out for now.
        """
        for line in self._source.logs(task, attempt, follow):
            if line is None:
                on_pause()
            else:
                yield line

    @as_problems()
    def stacks(self) -> dict[str, str]:
        """The Python stacks of each running task."""
        return self._source.stacks()

    @as_problems()
    def cancel(self, reason: str = "", *, at_once: bool = False) -> None:
        """Ask it to stop, and keep its results. `at_once` skips `kill_grace`."""
        self._source.cancel(reason, at_once)

    @as_problems()
    def copy(
        self, path: str, destination: str | os.PathLike[str], *, task: str | None = None
    ) -> Path:
        """Copy a path out of `log_dir` as `cp -r` would, and return where it went."""
        if os.fspath(destination).endswith("/"):
            Path(destination).mkdir(parents=True, exist_ok=True)
        return self._source.copy(path, Path(destination), task)
