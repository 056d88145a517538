"""A gang that is only partly placed gives its pods back, so that jobs never block each other."""

import math
import random
import time
from collections.abc import Iterable, Mapping

from ...lifecycle.events import Waiting
from ...lifecycle.state import Phase
from .slot import Slot, Surroundings

GIVEN_BACK = "has given its pod back"
_QUIET = 2
"""Seconds in which a shortfall is no news, as when a claim is just being bound."""
_LONGEST_PAUSE = 4
"""In multiples of `gang_timeout`."""


class Patience:
    def __init__(self, around: Surroundings) -> None:
        self._around = around
        self._short_since = math.inf
        self._rounds = 0

    def review(self, slots: Mapping[str, Slot], unsettled: Iterable[str]) -> list[Slot]:
        """Say what the gang lacks, and return the slots that are to give their pods back."""
        around, now = self._around, time.monotonic()
        if around.plan.job().phase is not Phase.ASSEMBLING:
            self._short_since, self._rounds = math.inf, 0
            return []
        waiting = [slots[name] for name in sorted(unsettled) if name in slots]
        waiting = [slot for slot in waiting if self._needs_a_place(slot)]
        short = [slot for slot in waiting if slot.shortfall]
        if not waiting or now < around.paused_until:
            self._short_since = math.inf
        if not short or now < around.paused_until:
            return []
        self._short_since = min(self._short_since, now)
        waited, timeout = now - self._short_since, around.spec.kubernetes["gang_timeout"]
        others = f" (and {len(short) - 1} more)" if len(short) > 1 else ""
        reason = f"{short[0].task}{others} {short[0].shortfall}"
        if waited >= min(_QUIET, timeout or _QUIET):
            around.context.emit(Waiting(reason))
        if not timeout or waited < timeout:
            return []

        gang = [slot for slot in slots.values() if around.spec.tasks[slot.task].in_gang]
        holders = [slot for slot in gang if slot.pod and not slot.pod.has_ended]
        # Pods that are all pending hold nothing but quota, and keep their place in the queue.
        if not any(slot.placed for slot in holders) and all(slot.pod for slot in short):
            return []
        self._rounds += 1
        pause = timeout * min(self._rounds, _LONGEST_PAUSE) * random.uniform(0.25, 1)
        self._short_since, around.paused_until = math.inf, now + pause
        if holders:
            around.context.say(f"the gang gives its pods back, and tries again in {pause:.0f} s")
        return holders

    def _needs_a_place(self, slot: Slot) -> bool:
        return self._around.spec.tasks[slot.task].in_gang and not (slot.placed or slot.released)
