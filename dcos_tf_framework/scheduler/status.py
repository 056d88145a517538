"""A job's state as users see it."""

from typing import Any

from ..backends import dcos_names
from ..lifecycle.state import ACTIVE, Failure, Job, Phase, Task, TaskState, Verdict
from ..spec.findings import mask_url
from .records import Run


def describe(run: Run, job: Job) -> dict[str, Any]:
    watchers = [task for task in job.tasks.values() if not task.in_gang]
    served = [task.address for task in watchers if task.state is TaskState.RUNNING]
    failures = [*job.failures, *filter(None, [job.cause])]
    failed = job.verdict is Verdict.FAILED and failures
    return {
        "name": run.spec.name,
        "state": job.state,
        "reason": _reason(job),
        "detail": failures[-1].detail if failed and failures[-1].reason in job.reason else "",
        "attempt": job.attempt,
        "restarts": job.restarts,
        "run": run.id,
        "master": mask_url(run.target.master),
        "created": run.created,
        "log_dir": mask_url(run.log_dir.path),
        "log_dir_is_volume": run.log_dir.volume,
        "tensorboard_url": _tensorboard_url(run, served[0]) if served else None,
        "tasks": [_task(job.tasks[name]) for name in run.spec.tasks],
        "failures": [_failure(failure) for failure in failures],
        "warnings": list(job.warnings),
    }


def _tensorboard_url(run: Run, address: str | None) -> str:
    return dcos_names.tensorboard_url(run.spec.name) if run.target.app_id else f"http://{address}"


def _reason(job: Job) -> str:
    if job.phase in (Phase.DRAINING, Phase.STOPPING):
        return f"{job.reason}; waiting for the last tasks to end"
    return job.reason


def _task(task: Task) -> dict[str, Any]:
    return {
        "name": task.name,
        "state": task.state.value,
        "host": task.host,
        "address": task.address,
        "pid": task.pid if task.state in ACTIVE else None,
        "attempt": task.attempt,
        "exit_code": task.exit_code,
    }


def _failure(failure: Failure) -> dict[str, Any]:
    return vars(failure) | {"fault": failure.fault.value}
