"""A run and its job's state, to and from the store.

The keys are `run`, `job`, `task/NAME` for each task, `api`, `uninstalling`,
and whatever a backend keeps under `backend/`.

What a release has stored must open in every later one, so a new field or option needs a default.
"""

import hashlib
import hmac
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from typing import Any, TypeVar

from rpds import HashTrieMap

from dcos_tf_wrapper.protocol import Entry

from ..backends.base import LogDir
from ..backends.target import Target
from ..lifecycle.state import Failure, Fault, Job, Phase, Task, TaskState, Timer, Verdict, tally_of
from ..spec import defaults
from ..spec.errors import Problem
from ..spec.job import Duty, JobSpec, from_options

BACKEND = "backend/"
UNINSTALLING = "uninstalling"

T = TypeVar("T")


@dataclass(frozen=True)
class Code:
    sha256: str
    filename: str
    entry: Entry
    requirements: str
    """The requirements file's path in the unpacked job, if there is one."""


@dataclass(frozen=True)
class Run:
    id: str
    secret: str
    created: float
    options: dict[str, Any]
    folder: str
    """Where the options file was."""
    target: Target
    code: Code
    log_dir: LogDir
    fresh: bool

    @cached_property
    def spec(self) -> JobSpec:
        return from_options(self.options)

    @property
    def user_token(self) -> str:
        return self._sign("user")

    def task_token(self, task: str, launch: int) -> str:
        return self._sign(f"task {task} {launch}")

    def _sign(self, holder: str) -> str:
        return hmac.new(self.secret.encode(), holder.encode(), hashlib.sha256).hexdigest()


@dataclass(frozen=True)
class Snapshot:
    run: Run
    job: Job
    backend: Mapping[str, Any]
    uninstalling: bool = False

    @property
    def ended(self) -> bool:
        return self.job.phase is Phase.ENDED


def encode_run(run: Run) -> dict[str, Any]:
    return {"run": asdict(run)}


def encode_job(job: Job, changed: Iterable[str]) -> dict[str, Any]:
    """The job's record, and those of the tasks that have changed."""
    head = {field.name: getattr(job, field.name) for field in fields(job)}
    del head["tasks"], head["tally"]
    head["cause"] = job.cause and asdict(job.cause)
    head["failures"] = [asdict(failure) for failure in job.failures]
    head["timers"] = {timer.value: at for timer, at in job.timers.items()}
    return {"job": head, **{f"task/{name}": vars(job.tasks[name]) for name in changed}}


def decode(records: Mapping[str, Any], where: str) -> Snapshot | None:
    if "run" not in records:
        return None
    try:
        run = _run(records["run"])
        tasks = {name: _task(records[f"task/{name}"]) for name in run.spec.tasks}
        job = _job(records["job"], tasks)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise Problem(f"{where} is damaged ({error!r}). It was left as it is") from None
    return Snapshot(run, job, backend_records(records), UNINSTALLING in records)


def decode_code(record: dict[str, Any]) -> Code:
    return _build(Code, record, entry=Entry(**record["entry"]))


def backend_records(records: Mapping[str, Any]) -> dict[str, Any]:
    return {k.removeprefix(BACKEND): value for k, value in records.items() if k.startswith(BACKEND)}


def _build(kind: Callable[..., T], record: dict[str, Any], **parts: Any) -> T:
    return kind(**record | parts)


def _run(record: dict[str, Any]) -> Run:
    return _build(
        Run,
        record,
        options=defaults.fill_in(record["options"]),
        target=Target(**record["target"]),
        code=decode_code(record["code"]),
        log_dir=LogDir(**record["log_dir"]),
    )


def _task(record: dict[str, Any]) -> Task:
    return _build(Task, record, duty=Duty(record["duty"]), state=TaskState(record["state"]))


def _failure(record: dict[str, Any]) -> Failure:
    return _build(Failure, record, fault=Fault(record["fault"]))


def _job(record: dict[str, Any], tasks: dict[str, Task]) -> Job:
    return _build(
        Job,
        record,
        tasks=HashTrieMap(tasks),
        tally=tally_of(tasks.values()),
        phase=Phase(record["phase"]),
        verdict=record["verdict"] and Verdict(record["verdict"]),
        cause=record["cause"] and _failure(record["cause"]),
        failures=tuple(map(_failure, record["failures"])),
        warnings=tuple(record["warnings"]),
        timers={Timer(timer): at for timer, at in record["timers"].items()},
    )
