"""The framework of a run: it places what the lifecycle asks for, and reports what becomes of it."""

import random
import time
from collections.abc import Callable, Mapping
from dataclasses import replace

from ...lifecycle.events import Abort, Caution, Gone, Waiting
from ...lifecycle.state import ACTIVE, Fault
from ..base import Context, Plan
from . import endings, volumes
from .bidding import Bidding
from .cluster import Cluster
from .framework import OUT_OF_SIGHT, RECORD, TERMINAL, Framework
from .homecoming import Homecoming
from .janitor import Janitor
from .launching import Launching
from .ledger import Chaser, Launched, Ledger
from .link.driver import Message
from .maintenance import Maintenance
from .placing import offers
from .placing.wants import Shortfall, Want
from .volumes import Volumes

RECONCILE_SECONDS = 300
PARTIAL_SECONDS = 20
"""How long a gang that has never run may hold part of a cluster while it waits for the rest."""
FINISH_SECONDS = 30


class Running(Framework):
    def __init__(self, cluster: Cluster, context: Context, plan: Plan, secrets: Mapping[str, str]):
        super().__init__(cluster, context)
        self._spec, self._plan = cluster.spec, plan
        self._ledger, self._volumes = Ledger(context), Volumes(context)
        self._inherited = set(self._ledger.by_id)
        self._chaser = Chaser(self)
        self._bidding = Bidding(self, self._review_soon)
        self._janitor = Janitor(self, self._volumes, self._chaser, self._review_soon)
        self._pending: dict[str, int] = {}
        self._homecoming = Homecoming(
            self, self._volumes, self._pending.keys(), self._is_expendable, self._want_more
        )
        self._maintenance = Maintenance(self, self._ledger, self._chaser)
        self._launching = Launching(self, plan, secrets, self._ledger, self._volumes)
        self._pending_since = self._paused_until = 0.0
        self._review_due = self._wants_more = False
        self._when_finished: Callable[[], None] | None = None
        self._is_refused = False

    @property
    def any_region(self) -> bool:
        return bool(self._spec.service["region"] or self._volumes.all)

    @property
    def _begun(self) -> bool:
        return self._has_run(self._spec.leader)

    def start(self, held: Mapping[str, int]) -> None:
        """Whatever is forgotten here and still runs shows up in reconciliation, and is killed."""
        for launched in list(self._ledger.by_id.values()):
            if launched.run != self._plan.run:
                self._ledger.forget(launched)
            elif held.get(launched.task) != launched.launch:
                self._forget(launched)
            elif launched.url != self._plan.url:
                self._fence(launched)
                reason = f"must start anew, as it knows the scheduler at {launched.url}"
                self.context.emit(
                    Gone(launched.task, launched.launch, Fault.CLUSTER, reason, False)
                )
        for task in held.keys() - self._ledger.by_task.keys():
            self.context.emit(Gone(task, held[task], Fault.CLUSTER, "was lost", confirmed=False))
        for warning in () if held else self._homecoming.strangers():
            self.context.emit(Caution(warning))
        self.open()
        self.context.call_later(RECONCILE_SECONDS, self._reconcile_regularly)

    def launch(self, task: str, launch: int) -> None:
        if old := self._ledger.by_task.get(task):
            if old.launch == launch:
                return
            self._fence(old)
        if not self._pending:
            self._pending_since = time.monotonic()
        self._pending[task], self._wants_more = launch, True
        self._review_soon()

    def release(self, task: str, launch: int) -> None:
        launched = self._ledger.by_task.get(task)
        if launched and launched.launch == launch:
            self._chaser.kill(launched.id)
            return
        if self._pending.get(task) == launch:
            del self._pending[task]
            self._review_soon()
        self.context.emit(Gone(task, launch, Fault.NONE, "was not started"))

    def evict(self, task: str, leave_volume: bool) -> None:
        if leave_volume and (volume := self._volumes.of_task.get(task)):
            self._volumes.mark(volume, volumes.RETIRED)
            self.context.emit(Caution(f"{task} was replaced on request, and has an empty volume"))
            self._want_more()
        if launched := self._ledger.by_task.get(task):
            self._chaser.kill(launched.id)

    def finish(self, done: Callable[[], None]) -> None:
        for launched in list(self._ledger.by_id.values()):
            self._fence(launched)
        self._when_finished = done
        patience = FINISH_SECONDS / 6 if self.trouble else FINISH_SECONDS
        self.context.call_later(0 if self._is_refused else patience, self._give_up_finishing)
        self._review_soon()

    def subscribed(self) -> None:
        self._bidding.reset()
        self._janitor.reset()
        self._chaser.repeat()
        self._reconcile()
        self._review_soon()

    def removed(self) -> None:
        for launched in list(self._ledger.by_id.values()):
            self._forget(launched)
            reason = "was killed when someone tore down the job's framework"
            self.context.emit(Gone(launched.task, launched.launch, Fault.CLUSTER, reason, False))

    def refused(self, reason: str) -> None:
        if self._ledger.by_id:
            super().refused(reason)  # The tasks go on, and can be adopted once this is mended.
        self._is_refused = True
        self.context.put(RECORD, None)
        self.context.emit(Abort(reason))

    def on_lost(self, reason: str) -> None:
        if not self.trouble and not self.leaving:
            self.context.say(f"{reason}; tasks go on")
        super().on_lost(reason)
        self._bidding.reset()
        self.context.emit(Waiting(reason))

    def on_offers(self, messages: list[Message]) -> None:
        kinds = list({(w.role, w.volume): w for w in self._wants()}.values())
        free = [want for want in kinds if not want.volume]
        pinned: dict[str | None, Want] = {want.volume: want for want in kinds if want.volume}
        for offer in self._janitor.sweep(list(map(offers.parse, messages))):
            self._homecoming.saw(offer)
            if self._maintenance.rules_out(offer.maintenance):
                self.decline(offer.ids, 60)
            else:
                returning = filter(None, map(pinned.get, map(offers.volume_id, offer.claimed)))
                self._bidding.add(offer, [*free, *returning])
        self._review_soon()

    def on_rescinded(self, offer_id: str) -> None:
        self._bidding.rescind(offer_id)

    def on_inverse_offers(self, messages: list[Message]) -> None:
        for message in messages:
            self._maintenance.answer(message)

    def updated(self, task_id: str, status: Message) -> None:
        state, launched = status["state"], self._ledger.by_id.get(task_id)
        over = state in TERMINAL or state in OUT_OF_SIGHT
        self._chaser.updated(task_id, state)
        if volume := self._volumes.all.get(task_id):
            self._janitor.updated(task_id, status)
            self._homecoming.updated(volume, status)
        elif launched is None:
            if state in TERMINAL:
                self._ledger.unstrand(task_id)
            elif not over:
                self._chaser.kill(task_id)  # It was replaced while it was out of sight.
        elif over:
            self._ended(launched, status)
        elif not launched.seen and state != "TASK_STAGING":
            self._ledger.save(replace(launched, seen=True))

    def _is_expendable(self, task: str) -> bool:
        return self._plan.fresh and not self._has_run(task)

    def _want_more(self) -> None:
        self._wants_more = True
        self._review_soon()

    def _ended(self, launched: Launched, status: Message) -> None:
        launched = replace(launched, seen=self._came_about(launched))
        volume = self._volumes.of_task.get(launched.task)
        reserved = volume is not None and volume.launch == launched.id
        event = endings.gone(
            launched, status, self.cluster, reserved, launched.id in self._inherited
        )
        self._forget(launched)
        if status["state"] == "TASK_UNREACHABLE":
            self._ledger.strand(launched)
        self.context.emit(event)
        if event.fault is Fault.NONE and self._spec.tasks[launched.task].in_gang:
            self._withdraw()

    def _withdraw(self) -> None:
        """Give back a first placement that has ended up partial, and let rivals have a turn."""
        if self._begun:
            return
        for launched in list(self._ledger.by_id.values()):
            self._fence(launched)
            reason = "gave its place back, as the gang is not whole"
            self.context.emit(Gone(launched.task, launched.launch, Fault.NONE, reason))
        pause = random.uniform(0.5, 3)
        self._paused_until = time.monotonic() + pause
        self.context.call_later(pause, self._review_soon)

    def _fence(self, launched: Launched) -> None:
        self._forget(launched)
        self._chaser.kill(launched.id)

    def _forget(self, launched: Launched) -> None:
        """A volume on which the job has never run holds nothing, and must not tie its task down."""
        self._ledger.forget(launched)
        volume = self._volumes.of_task.get(launched.task)
        used = self._has_run(launched.task) and self._came_about(launched)
        if volume and volume.launch == launched.id and not used:
            self._volumes.mark(volume, volumes.JUNK)
            self._wants_more = True
        self._review_soon()

    def _has_run(self, task: str) -> bool:
        return self._plan.task(task).attempt > 0

    def _came_about(self, launched: Launched) -> bool:
        """A wrapper may have reported while the master could not."""
        task = self._plan.task(launched.task)
        reported = task.address is not None or task.state in ACTIVE
        return launched.seen or reported or task.launch != launched.launch

    def _wants(self) -> list[Want]:
        if time.monotonic() < self._paused_until:
            return []
        return [self._launching.want(task) for task in self._spec.tasks if task in self._pending]

    def _review_soon(self) -> None:
        """After the current turn, so that launches which belong together are seen together."""
        if not self._review_due:
            self._review_due = True
            self.context.call(self._review)

    def _review(self) -> None:
        self._review_due = False
        if self.trouble or self.leaving:
            return
        self._janitor.watch()
        wants = self._wants() if self._pending else []
        if self._wants_more and (wants or self._janitor.busy):
            self._wants_more = not wants and bool(self._pending)
            self._bidding.revive()
            self._homecoming.inquire()
        result = self._bidding.bid(wants, self._launching.neighbours()) if wants else None
        if isinstance(result, Shortfall):
            self._wait(result)
        elif result:
            launches = {task: self._pending.pop(task) for task in result}
            self._bidding.want_offers(bool(self._pending) or self._janitor.busy)
            records = self._launching.launch(result, launches)
            self._chaser.ask({launched.id: launched.agent for launched in records}, at_once=False)
            self._review_soon()
        elif not wants:
            self._bidding.want_offers(self._janitor.busy)
        if self._when_finished and not self._janitor.busy:
            self.tear_down(self._when_finished)

    def _wait(self, shortfall: Shortfall) -> None:
        task = shortfall.want.task
        self.context.emit(Waiting(self._homecoming.reason(task) or shortfall.reason))
        self._homecoming.round_failed()
        overdue = time.monotonic() - self._pending_since > PARTIAL_SECONDS
        if overdue and self._ledger.by_id and not shortfall.want.optional:
            self._withdraw()

    def _reconcile(self) -> None:
        self._chaser.ask(self._ledger.agents())
        self.reconcile({})

    def _reconcile_regularly(self) -> None:
        self._reconcile()
        self.context.call_later(RECONCILE_SECONDS, self._reconcile_regularly)

    def _give_up_finishing(self) -> None:
        assert self._when_finished is not None
        if not self._is_refused:
            cause = self.trouble or "an unused volume has not been offered"
            self.context.say(f"warning: the framework remains until uninstall, as {cause}")
        self._when_finished()
