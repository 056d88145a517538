"""Decides which chores a task's wrapper does on `log_dir`, when, and in which process."""

from __future__ import annotations

import contextlib
import os
import socket
import threading
import time
from typing import Any

from ..channel import Channel
from ..errors import Unusable
from ..outbox import Outbox
from ..spawner import Spawner
from ..workspace import Workspace
from . import chores

MEND_SECONDS = 20
"""Less than the scheduler waits for an attempt's end to be confirmed."""


class Caretaker:
    def __init__(self, workspace: Workspace, spawner: Spawner, outbox: Outbox) -> None:
        self._workspace, self._spawner, self._outbox = workspace, spawner, outbox
        assignment = self._assignment = workspace.assignment
        self._in_charge = assignment.leads or assignment.private_log_dir

    def before_first_attempt(self, leader_ready: threading.Event) -> None:
        if self._in_charge:
            self._do(chores.PREPARE, None)
        elif self._assignment.shared_log_dir and self._assignment.tf_job:
            leader_ready.wait()
            self._do(chores.JOIN, None)

    def after_attempt(self) -> None:
        """No task restores until this one has reported its end, so the pointer is ours for now."""
        if self._in_charge and self._assignment.tf_job:
            try:
                self._do(chores.MEND, MEND_SECONDS)
            except (Unusable, OSError) as error:
                text = self._workspace.mask(f"the checkpoints were not verified: {error}")
                self._outbox.report("caution", text=text)

    def seconds_since_last_write(self) -> float | None:
        with contextlib.suppress(Unusable, OSError):
            return float(time.time() - self._result(chores.WRITES, MEND_SECONDS)["newest"])
        return None

    def _result(self, chore: str, seconds: float | None) -> dict[str, Any]:
        if "://" in self._assignment.log_dir:
            return self._in_a_process(chore, seconds)
        return chores.do(chore, self._assignment)

    def _do(self, chore: str, seconds: float | None) -> None:
        result = self._result(chore, seconds)
        for note in result["notes"]:
            self._workspace.say(f"[dcos-tf] {note}\n")
        for warning in result["warnings"]:
            self._outbox.report("caution", text=self._workspace.mask(warning))

    def _in_a_process(self, chore: str, seconds: float | None) -> dict[str, Any]:
        output, its_output = os.pipe()
        news, its_news = socket.socketpair()
        # The keeper kills the process once it is hung up on.
        with contextlib.closing(self._spawner.keeper()) as keeper, news:
            keeper.send(self._workspace.chore_request(chore), [its_output, its_news.fileno()])
            os.close(its_output)
            its_news.close()
            threading.Thread(target=self._read_output, args=[output], daemon=True).start()
            news.settimeout(seconds)
            result = Channel(news).receive()
        if result is None:
            raise Unusable(f"TensorFlow crashed on {self._assignment.log_dir}")
        if result["kind"] == "failed":
            raise Unusable(result["reason"])
        return result

    def _read_output(self, fd: int) -> None:
        self._workspace.new_lines().pump(fd)
        os.close(fd)
