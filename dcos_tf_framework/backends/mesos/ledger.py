"""The tasks that Mesos has been asked to run, and those that it should no longer run."""

from dataclasses import asdict, dataclass

from ..base import Context
from .framework import OUT_OF_SIGHT, TERMINAL, Framework

_PREFIX = "task/"


@dataclass(frozen=True)
class Launched:
    """Stored before the launch is asked for. Its id is never used twice."""

    id: str
    task: str
    launch: int
    run: str
    agent: str
    fields: dict[str, str]
    """The agent's hostname, and what else the role's constraints count."""
    url: str
    """Where it expects the scheduler."""
    seen: bool = False
    """Whether an agent has ever reported on it."""

    @property
    def hostname(self) -> str:
        return self.fields["hostname"]


class Ledger:
    def __init__(self, context: Context) -> None:
        self._context = context
        stored = (v for key, v in context.records().items() if key.startswith(_PREFIX))
        self.by_id = {record["id"]: Launched(**record) for record in stored}
        self.by_task = {launched.task: launched for launched in self.by_id.values()}

    def save(self, launched: Launched) -> None:
        self.by_id[launched.id] = self.by_task[launched.task] = launched
        self._context.put(_PREFIX + launched.task, asdict(launched))

    def forget(self, launched: Launched) -> None:
        del self.by_id[launched.id], self.by_task[launched.task]
        self._context.put(_PREFIX + launched.task, None)


class Chaser:
    """Repeats kills and questions until they are answered, as the master may drop either."""

    _LONGEST_PAUSE = 30

    def __init__(self, framework: Framework) -> None:
        self._framework = framework
        self.doomed: set[str] = set()
        self._asked: dict[str, str] = {}
        self._pause = 1.0
        self._due = False

    def kill(self, task_id: str) -> None:
        if task_id not in self.doomed:
            self.doomed.add(task_id)
            self._framework.kill(task_id)
            self._repeat_later(anew=True)

    def ask(self, agents: dict[str, str], at_once: bool = True) -> None:
        """`agents` has the agent of each task."""
        self._asked |= agents
        if agents and at_once:
            self._framework.reconcile(agents)
        self._repeat_later(anew=True)

    def updated(self, task_id: str, state: str) -> None:
        self._asked.pop(task_id, None)
        if state in TERMINAL or state in OUT_OF_SIGHT:
            self.doomed.discard(task_id)

    def _repeat_later(self, anew: bool = False) -> None:
        self._pause = 2 if anew else min(2 * self._pause, self._LONGEST_PAUSE)
        if not self._due and (self.doomed or self._asked):
            self._due = True
            self._framework.context.call_later(self._pause, self.repeat)

    def repeat(self) -> None:
        self._due = False
        for task_id in self.doomed:
            self._framework.kill(task_id)
        if self._asked:
            self._framework.reconcile(dict(self._asked))
        self._repeat_later()
