"""Shows that all tasks have the same `log_dir`: the leader writes a file, and the others read it.

Each job has its own, so the files also tell which other jobs have been there.
"""

from __future__ import annotations

import contextlib
import json
import time
from typing import Iterator

from ..errors import Unusable
from ..protocol import Assignment
from .aside import OURS
from .files import Files

VERSION = 1
_TRIES = 10
"""An NFS client may go on for a few seconds with what it has cached."""


def write(files: Files, folder: str, assignment: Assignment) -> Iterator[str]:
    """Yield warnings."""
    files.make_folder(f"{folder}/{OURS}")
    others = sorted(set(files.children(f"{folder}/{OURS}")) - {_name(assignment)})
    content = {"version": VERSION, "job": assignment.job, "run": assignment.run}
    files.write(f"{folder}/{OURS}/{_name(assignment)}", json.dumps(content).encode())
    if others:
        jobs = ", ".join(name.replace("+", "/") for name in others[:5])
        yield (
            f"log_dir also belongs to the job {jobs}, whose checkpoints this one may restore or "
            "replace; unless that is meant, put {name} in service.shared_filesystem"
        )


def read(files: Files, folder: str, assignment: Assignment) -> None:
    path = f"{folder}/{OURS}/{_name(assignment)}"
    for _ in range(_TRIES):
        with contextlib.suppress(ValueError, KeyError, TypeError):
            if files.exists(path) and json.loads(files.read(path))["run"] == assignment.run:
                return
        time.sleep(0.5)
    raise Unusable(
        f"{folder} is not shared: this task cannot see the file that the leader wrote there. "
        "Use storage that every host has, such as hdfs://, gs:// or a mounted NFS folder"
    )


def _name(assignment: Assignment) -> str:
    return assignment.job.replace("/", "+")
