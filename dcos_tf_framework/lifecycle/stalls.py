"""Whether a running job is stuck, from what its tasks say of themselves."""

from collections.abc import Mapping
from dataclasses import dataclass

from ..spec.job import Duty, JobSpec
from .state import Job

NOTICE_SECONDS = 600
"""Without a `stall_timeout`, a job is only told of after this long."""


@dataclass(frozen=True)
class Pulse:
    idle: float
    """Seconds since its last completed TensorFlow call, or since its start."""
    deaf: bool
    """Nothing listens on its port."""


def trains(spec: JobSpec, name: str) -> bool:
    task = spec.tasks[name]
    return task.in_cluster and task.role.duty in (Duty.DECIDES, Duty.HELPS)


def idle_seconds(spec: JobSpec, pulses: Mapping[str, Pulse]) -> float | None:
    """Of the job as a whole. None if no task that trains has answered."""
    return min((pulse.idle for name, pulse in pulses.items() if trains(spec, name)), default=None)


def unserved(spec: JobSpec, job: Job, pulses: Mapping[str, Pulse]) -> tuple[str, str] | None:
    """A task that has not started its server while a peer waits with its own, and the reason."""
    patience = spec.policy.start_timeout
    deaf = [name for name, pulse in pulses.items() if pulse.deaf and pulse.idle >= patience]
    waiting = [
        name
        for name, pulse in pulses.items()
        if trains(spec, name) and not pulse.deaf and pulse.idle >= patience / 2
    ]
    if not (patience and deaf and waiting):
        return None
    return deaf[0], (
        f"{deaf[0]} has not started its server at {job.tasks[deaf[0]].address} in {patience:g} s "
        f"(start_timeout), and {waiting[0]} waits"
    )
