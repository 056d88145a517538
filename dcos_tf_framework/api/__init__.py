"""The Python API, on which the commands are built. Only the names here are promised to stay."""

from ..scheduler.logs import Line
from ..spec.errors import BadInput, NoSuchJob, Problem
from .finding import Notes, find, names, uninstall
from .job import Job
from .shapes import Failure, State, Status, Task, TaskState
from .submitting import submit

__all__ = [
    "BadInput",
    "Failure",
    "Job",
    "Line",
    "NoSuchJob",
    "Notes",
    "Problem",
    "State",
    "Status",
    "Task",
    "TaskState",
    "find",
    "names",
    "submit",
    "uninstall",
]
