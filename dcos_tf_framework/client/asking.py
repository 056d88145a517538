"""Reads a job from its scheduler's API, by whatever way that is reached."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

from ..scheduler.logs import Line
from .jobs import VERDICTS, require_attempt, require_task

_POLL_SECONDS = 0.3


class AskedJob(ABC):
    def __init__(self, name: str) -> None:
        self.name = name.strip("/")

    @abstractmethod
    def status(self) -> dict[str, Any]: ...

    @abstractmethod
    def _call(self, method: str, what: str, body: object = None) -> dict[str, Any]: ...

    def poll(self) -> dict[str, Any]:
        """The status, for one who is waiting for the job."""
        return self.status()

    def stacks(self) -> dict[str, str]:
        if self.status()["state"] in VERDICTS:
            return {}
        return dict(self._call("GET", "stacks")["stacks"])

    def task_names(self) -> list[str]:
        return [task["name"] for task in self.status()["tasks"]]

    def wait(self) -> dict[str, Any]:
        while (status := self.poll())["state"] not in VERDICTS:
            time.sleep(_pause(status))
        return status

    def logs(
        self, task: str | None = None, attempt: int | None = None, follow: bool = False
    ) -> Iterator[Line | None]:
        """The lines so far, or all until the verdict. None marks each pause."""
        status = self.poll() if follow else self.status()
        attempts = {each["name"]: each["attempt"] for each in status["tasks"]}
        require_task(self.name, task, list(attempts))
        if status["state"] in VERDICTS or not follow:
            require_attempt(self.name, attempt, max(status["attempt"], attempts.get(task, 0)))
        cursor: list[Any] = []
        while True:
            page = self._call("POST", "logs", {"task": task, "attempt": attempt, "cursor": cursor})
            cursor = page["cursor"]
            yield from (Line(*line) for line in page["lines"])
            if not page["more"]:
                if not follow or status["state"] in VERDICTS:
                    return
                yield None
                time.sleep(_pause(status))
                status = self.poll()


def _pause(status: dict[str, Any]) -> float:
    return _POLL_SECONDS + len(status["tasks"]) / 1000
