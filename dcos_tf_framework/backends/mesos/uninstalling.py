"""The framework of an uninstall: kill the tasks, remove the volumes, and only then tear down."""

import time
from collections.abc import Callable

from ...spec.errors import Problem
from ..base import Context
from . import volumes
from .cluster import Cluster
from .framework import OUT_OF_SIGHT, TERMINAL, Framework
from .janitor import Janitor
from .ledger import Chaser, Ledger
from .link.driver import Message
from .placing import offers
from .volumes import Volumes

AWAY_SECONDS = 8
"""For an agent that is only on its way back to a new master."""
PATIENCE = 60


class Uninstalling(Framework):
    def __init__(self, cluster: Cluster, context: Context, done: Callable[[], None]) -> None:
        super().__init__(cluster, context)
        self._done = done
        self._ledger, self._volumes = Ledger(context), Volumes(context)
        self._chaser = Chaser(self)
        self._janitor = Janitor(self, self._volumes, self._chaser, self._review)
        self._began = time.monotonic()

    def start(self) -> None:
        for volume in list(self._volumes.all.values()):
            if volume.state != volumes.JUNK:
                self.context.say(f"destroying the volume of {volume.task} on {volume.hostname}")
            self._volumes.mark(volume, volumes.JUNK)
        self.open()
        self.context.call_later(1, self._tick)

    def subscribed(self) -> None:
        self._janitor.reset()
        self._chaser.repeat()
        for task_id in self._ledger.by_id:
            self._chaser.kill(task_id)
        self._chaser.ask(self._ledger.agents())
        self.reconcile({})
        self.send(lambda driver: driver.reviveOffers())
        self._review()

    def on_offers(self, messages: list[Message]) -> None:
        unused = self._janitor.sweep(list(map(offers.parse, messages)))
        self.decline([offer.ids[0] for offer in unused], 1)

    def updated(self, task_id: str, status: Message) -> None:
        self._chaser.updated(task_id, status["state"])
        self._janitor.updated(task_id, status)
        if status["state"] not in TERMINAL | OUT_OF_SIGHT:
            self._chaser.kill(task_id)
        elif launched := self._ledger.by_id.get(task_id) or self._ledger.stranded.get(task_id):
            self._ledger.unstrand(task_id)
            if task_id in self._ledger.by_id:
                self._ledger.forget(launched)
            if status["state"] == "TASK_UNREACHABLE":
                self.context.say(
                    f"warning: cannot reach the agent {launched.hostname}; "
                    f"Mesos will kill {launched.task} there if it returns"
                )
        self._review()

    def _tick(self) -> None:
        if self._waited() > self.cluster.spec.policy.kill_grace + 2 * PATIENCE or (
            self.trouble and self._waited() > PATIENCE
        ):
            cause = self.trouble or "the Mesos master does not confirm the teardown"
            raise Problem(cause)
        self._review()
        self.context.call_later(1, self._tick)

    def _review(self) -> None:
        if self.trouble or self.leaving:
            return
        self._janitor.watch()
        ledger = self._ledger
        if ledger.by_id or ledger.stranded or self._chaser.doomed or self._janitor.busy:
            patience = self.cluster.spec.policy.kill_grace + PATIENCE
        else:
            patience = AWAY_SECONDS if self._volumes.junk else 0
        if self._waited() >= patience:
            self.tear_down(self._torn_down)

    def _torn_down(self) -> None:
        for launched in list(self._ledger.by_id.values()):
            self._ledger.forget(launched)
        self.context.after_store(self._report)

    def _report(self) -> None:
        if not self._volumes.junk:
            self._done()
            return
        lines = [
            f"the volume {volume.id} remains on the agent {volume.hostname}, which "
            + ("cannot be reached" if self._janitor.is_away(volume) else "has not given it up")
            for volume in self._volumes.junk.values()
        ]
        raise Problem("\n".join([*lines, "all else is gone"]))

    def _waited(self) -> float:
        return time.monotonic() - self._began
