"""Brings tasks back to their volumes, and decides what happens when that cannot be."""

import time

from ...lifecycle.events import Abort, Caution
from . import volumes
from .framework import Framework
from .link.driver import Message
from .volumes import Volume, Volumes


class Homecoming:
    def __init__(self, framework: Framework, owned: Volumes) -> None:
        self._framework, self._volumes = framework, owned
        self._spec = framework.cluster.spec
        self._away_since: dict[str, float] = {}

    def inquire(self, tasks: list[str]) -> None:
        """Asked after any task of an agent, the master tells how that agent is."""
        awaited = filter(None, map(self._volumes.of_task.get, tasks))
        if agents := {volume.id: volume.agent for volume in awaited}:
            self._framework.reconcile(agents)

    def reason(self, task: str) -> str | None:
        volume = self._volumes.of_task.get(task)
        if volume and volume.id in self._away_since:
            return (
                f"{task} must return to its volume, and the agent {volume.hostname} is unreachable"
            )
        return None

    def updated(self, volume: Volume, status: Message, expendable: bool) -> bool:
        """Return whether the task is free to go elsewhere. `expendable` is for a fresh run."""
        patience = self._spec.policy.start_timeout
        if status["state"] == "TASK_GONE_BY_OPERATOR":
            how = "is gone for good"
        elif status["state"] == "TASK_UNREACHABLE":
            waited = time.monotonic() - self._away_since.setdefault(volume.id, time.monotonic())
            if not expendable and (not patience or waited < patience):
                return False
            how = "is unreachable" if expendable else f"has stayed away for {patience:g} s"
        else:
            self._away_since.pop(volume.id, None)
            return False

        loss = f"the agent {volume.hostname}, which has the volume of {volume.task}, {how}"
        if self._spec.tasks[volume.task].leads and not expendable:
            remedy = "Run again if it returns, or with --fresh to start from nothing"
            self._framework.context.emit(Abort(f"{loss}, and with it the checkpoints. {remedy}"))
            return False
        self._volumes.mark(volume, volumes.RETIRED)
        self._framework.context.emit(Caution(f"{loss}; the task starts with an empty one"))
        return True
