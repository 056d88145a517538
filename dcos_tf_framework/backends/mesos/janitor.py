"""Removes the volumes and reservations that are marked as junk, and makes sure that they are gone.

The master answers no operation, and an offer without a volume proves nothing: another framework
of the role may be holding it. So the master's list of agents has the last word.
"""

import time
from collections.abc import Callable
from functools import partial

from . import volumes
from .framework import Framework
from .placing.offers import Message, Offer
from .volumes import Volume, Volumes

_SETTLE = 0.4
"""Seconds for an operation to show in the list, or a volume that the list hides in an offer."""
_WHILE_AWAY = 5


class Janitor:
    def __init__(self, framework: Framework, owned: Volumes, on_change: Callable[[], None]) -> None:
        self._framework, self._volumes, self._on_change = framework, owned, on_change
        self._away: set[str] = set()
        self._seen: dict[str, float] = {}
        self._offered_without: set[str] = set()
        self._surveying = False

    @property
    def busy(self) -> bool:
        """Whether there is junk that an offer could bring."""
        return not self._away.issuperset(self._volumes.junk)

    def is_away(self, volume: Volume) -> bool:
        return volume.id in self._away

    def sweep(self, offer: Offer) -> bool:
        """Use the offer up, if it has junk."""
        junk = self._volumes.junk
        found = {id: r for r in offer.claimed if (id := volumes.owner(r)) and id in junk}
        here = {id for id, volume in junk.items() if volume.agent == offer.agent}
        self._offered_without = (self._offered_without | here) - found.keys()
        self._seen |= dict.fromkeys(found, time.monotonic())
        if found:
            operations = [step for resource in found.values() for step in volumes.removal(resource)]
            self._framework.accept(offer.ids, operations)
        return bool(found)

    def updated(self, task_id: str, status: Message) -> None:
        volume = self._volumes.junk.get(task_id)
        if volume and status["state"] == "TASK_GONE_BY_OPERATOR":
            self._volumes.forget(volume)

    def watch(self) -> None:
        """Call this whenever there may be new junk."""
        if self._volumes.junk and not self._surveying:
            self._surveying = True
            self._framework.context.call_later(_SETTLE if self.busy else _WHILE_AWAY, self._survey)

    def _survey(self) -> None:
        self._surveying = False
        if not self._framework.trouble and not self._framework.leaving:
            now = time.monotonic()
            settled = [
                id
                for id in self._volumes.junk
                if self._seen.setdefault(id, now) < now - _SETTLE / 2
            ]
            self._framework.survey(partial(self._conclude, settled))

    def _conclude(self, settled: list[str], agents: list[Message] | None) -> None:
        active = {agent["id"] for agent in agents or () if agent["active"]}
        existing = {
            volumes.owner(resource)
            for agent in agents or ()
            for resources in agent.get("reserved_resources_full", {}).values()
            for resource in resources
        }
        for volume in filter(None, map(self._volumes.junk.get, settled)):
            self._away.discard(volume.id)
            if agents is None:
                if volume.id in self._offered_without:
                    self._volumes.forget(volume)
            elif volume.agent not in active:
                self._away.add(volume.id)
                # Asked after any task of an agent, the master tells whether that is gone for good.
                self._framework.reconcile({volume.id: volume.agent})
            elif volume.id not in existing:
                self._volumes.forget(volume)
        self.watch()
        self._on_change()
