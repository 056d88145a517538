"""The lifecycle's surface: a state and an event in, a state and actions out."""

from rpds import HashTrieMap

from ..spec.job import JobSpec
from . import gang, tasks, timers
from .actions import Action, Launch, Release
from .draft import Draft, Step
from .events import Abort, Cancel, Event, TaskEvent, Waiting
from .state import ACTIVE, Job, Mark, Phase, Task, TaskState, Timer, Verdict, tally_of


def begin(spec: JobSpec, now: float, keeps_watchers: bool = False) -> Step:
    """The first state of a run, with a launch for every task."""
    fresh = {name: Task(name, task.role.duty) for name, task in spec.tasks.items()}
    job = Job(HashTrieMap(fresh), tally_of(fresh.values()), keeps_watchers)
    draft = Draft(spec, job, now)
    for task in fresh.values():
        draft.launch(task)
    if spec.policy.deadline:
        draft.start_timer(Timer.DEADLINE, spec.policy.deadline)
    return draft.done()


def step(spec: JobSpec, job: Job, event: Event, now: float) -> Step:
    draft = Draft(spec, job, now)
    match event:
        case TaskEvent():
            tasks.apply(draft, event)
        case Waiting() if job.phase is Phase.ASSEMBLING and draft.count(Mark.UNPLACED):
            if event.reason != job.reason:
                draft.set(reason=event.reason)
                draft.announce(f"waiting: {event.reason}")
        case Abort():
            gang.conclude(draft, Verdict.FAILED, event.reason)
        case Cancel():
            gang.conclude(draft, Verdict.CANCELLED, event.reason)
            if job.keeps_watchers:
                draft.set(keeps_watchers=False)
                gang.dismiss(draft, list(draft.watchers()))
    gang.settle(draft)
    while timer := timers.due(draft):
        timers.fire(draft, timer)
        gang.settle(draft)
    return draft.done()


def outstanding(spec: JobSpec, job: Job) -> list[Action]:
    """The actions to repeat after a crash, which may have come between storing and acting."""
    draft = Draft(spec, job, 0)
    actions: list[Action] = []
    for task in (*draft.gang(), *draft.watchers()):
        given_up = not task.in_gang and task.state is TaskState.FAILED
        if task.held and task.state is TaskState.PENDING:
            actions.append(Launch(task.name, task.launch))
        elif task.held and task.state not in ACTIVE and (given_up or gang.dismissed(draft, task)):
            actions.append(Release(task.name, task.launch))
    return actions
