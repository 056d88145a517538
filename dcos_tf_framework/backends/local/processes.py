"""Finds a run's processes by what they are, never by a stored pid that may have been reused."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil

RUN_VARIABLE = "DCOS_TF_RUN"


def wrappers(run: str) -> dict[tuple[str, int], psutil.Process]:
    """The run's live wrappers, by task and launch."""
    found = {}
    for process in _matching(lambda process: f"--run={run}" in process.cmdline()):
        with contextlib.suppress(psutil.Error, KeyError):
            flags = dict(word.split("=", 1) for word in process.cmdline() if "=" in word)
            # A wrapper leads its session. A child of it looks the same until it has exec'd.
            if "supervise" in process.cmdline() and _leads(process):
                found[flags["--task"], int(flags["--launch"])] = process
    return found


def kill_run(run: str) -> None:
    _kill(lambda process: process.environ().get(RUN_VARIABLE) == run)


def kill_inside(folder: Path, run: str) -> None:
    """Kill the run's processes that work in one task's folder."""
    folder = folder.resolve()
    _kill(
        lambda process: (
            Path(process.cwd()).is_relative_to(folder)
            and process.environ().get(RUN_VARIABLE) == run
        )
    )


def wait(process: psutil.Process, seconds: float = float("inf")) -> None:
    """Wait for a process that is not our child, and that nobody may ever reap."""
    deadline = time.monotonic() + seconds
    with contextlib.suppress(psutil.Error):
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() > deadline:
                return
            time.sleep(0.02)


def _kill(condition: Callable[[psutil.Process], bool]) -> None:
    deadline = time.monotonic() + 10
    while (found := list(_matching(condition))) and time.monotonic() < deadline:
        for process in found:
            with contextlib.suppress(psutil.Error):
                process.kill()
        for process in found:
            wait(process, deadline - time.monotonic())


def _leads(process: psutil.Process) -> bool:
    try:
        return os.getsid(process.pid) == process.pid
    except OSError:
        return False


def _matching(condition: Callable[[psutil.Process], bool]) -> Iterator[psutil.Process]:
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if pid != os.getpid() and process.uids().real == os.getuid() and condition(process):
                yield process
