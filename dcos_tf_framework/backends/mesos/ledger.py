"""The tasks that Mesos has been asked to run, and those that it should no longer run."""

from dataclasses import asdict, dataclass

from ..base import Context
from .framework import OUT_OF_SIGHT, TERMINAL, Framework

_PREFIX = "task/"
_STRANDED = "stranded/"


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
        stored = (v for key, v in context.records().items() if key.startswith(_STRANDED))
        self.stranded = {record["id"]: Launched(**record) for record in stored}
        """Tasks that were given up on an unreachable agent, and may still run there."""

    def strand(self, launched: Launched) -> None:
        self.stranded[launched.id] = launched
        self._context.put(_STRANDED + launched.id, asdict(launched))

    def unstrand(self, id: str) -> None:
        if self.stranded.pop(id, None):
            self._context.put(_STRANDED + id, None)

    def agents(self) -> dict[str, str]:
        return {id: launched.agent for id, launched in (self.by_id | self.stranded).items()}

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

    def doomed_tasks(self) -> set[str]:
        return {task_id.partition(".")[0] for task_id in self.doomed}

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
        # Kills go out one by one, and a repeat must not queue up behind them.
        self._pause = (
            2 + len(self.doomed) / 100 if anew else min(2 * self._pause, self._LONGEST_PAUSE)
        )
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
