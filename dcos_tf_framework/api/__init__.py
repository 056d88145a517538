"""The Python API, on which the commands are built. Only the names here are promised to stay."""

from ..scheduler.logs import Line
from ..spec.errors import BadInput, NoSuchJob, Problem
from .finding import find, names, uninstall
from .job import Job
from .shapes import Failure, Status, Task
from .submitting import submit

__all__ = [
    "BadInput",
    "Failure",
    "Job",
    "Line",
    "NoSuchJob",
    "Problem",
    "Status",
    "Task",
    "find",
    "names",
    "submit",
    "uninstall",
]
