"""Makes a job's `log_dir` ready for its first attempt."""

from __future__ import annotations

import contextlib
import itertools
import os
import time
from pathlib import Path
from typing import Callable

from .errors import Unusable
from .protocol import Assignment

_ASIDE = ".previous-"


def prepare(assignment: Assignment, say: Callable[[str], None]) -> None:
    if "://" in assignment.log_dir:
        return
    folder = Path(assignment.log_dir)
    try:
        if assignment.fresh and (assignment.leads or assignment.private_log_dir):
            aside = move_aside(folder, assignment.private_log_dir)
            if aside:
                say(f"[dcos-tf] the old contents of log_dir are now in {aside}\n")
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Unusable(f"cannot use {folder} as log_dir: {error.strerror}") from None


def move_aside(folder: Path, is_volume: bool) -> Path | None:
    """Rename the folder, or where that cannot be done, gather its contents in a hidden one."""
    contents = [path for path in folder.glob("*") if not path.name.startswith(_ASIDE)]
    if not contents:
        return None
    if not is_volume and not folder.is_symlink():
        with contextlib.suppress(OSError):
            aside = _unused(f"{folder}{_ASIDE}")
            folder.rename(aside)
            return aside
    aside = _unused(f"{folder}/{_ASIDE}")
    aside.mkdir()
    for path in contents:
        path.rename(aside / path.name)
    return aside


def _unused(prefix: str) -> Path:
    stem = prefix + time.strftime("%Y%m%d-%H%M%S")
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return Path(next(name for name in names if not os.path.lexists(name)))
