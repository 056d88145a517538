"""Gets a keeper for each attempt: forked from the warm parent, or started cold."""

from __future__ import annotations

import contextlib
import hashlib
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Any, Callable

from . import parent
from .channel import Channel

_PROGRAM = str(Path(__file__).absolute().parent.parent)
"""The archive that this package runs from."""


class Spawner:
    def __init__(self, python: str, env: dict[str, str], say: Callable[[str], None]) -> None:
        self._python, self._env, self._say = python, env, say
        self._address = ""
        self._lease: Channel | None = None

    def warm_up(self, group: str, own_modules: set[str]) -> None:
        """Wait for the parent of `group`, starting it if need be. Failing that, stay cold."""
        if sys.platform != "linux":
            return
        identity = repr((group, self._python, self._env.get("CUDA_VISIBLE_DEVICES")))
        self._address = "\0dcos-tf-" + hashlib.sha256(identity.encode()).hexdigest()[:32]
        greeting = self._take_lease()
        if greeting is None:
            self._go_cold("the process that imports TensorFlow has ended")
        elif greeting["error"]:
            self._go_cold(f"importing TensorFlow gave {greeting['error']}")
        elif own_modules.intersection(greeting["modules"]):
            clash = min(own_modules.intersection(greeting["modules"]))
            self._go_cold(f"the job has its own {clash}, and TensorFlow imports another")
        elif greeting["output"]:
            self._say(greeting["output"])

    def keeper(self) -> Channel:
        if self._lease:
            connection = self._connect(parent.FORK)
            if connection is None and self._take_lease():
                connection = self._connect(parent.FORK)
            if connection:
                return Channel(connection)
        ours, theirs = socket.socketpair()
        with theirs:
            self._start("keeper", theirs)
        return Channel(ours)

    def _go_cold(self, reason: str) -> None:
        self._say(f"[dcos-tf] starting cold: {reason}\n")
        if self._lease:
            self._lease.close()
            self._lease = None

    def _take_lease(self) -> dict[str, Any] | None:
        for _ in range(3):
            connection = self._connect(parent.LEASE) or self._start_parent()
            if connection is None:
                time.sleep(0.05)  # Another wrapper has bound the address and is about to listen.
                continue
            if self._lease:
                self._lease.close()
            self._lease = Channel(connection)
            greeting = self._lease.receive()
            if greeting:
                return greeting
        return None

    def _start_parent(self) -> socket.socket | None:
        with socket.socket(socket.AF_UNIX) as listener:
            try:
                listener.bind(self._address)
            except OSError:
                return self._connect(parent.LEASE)
            listener.listen(socket.SOMAXCONN)
            connection = self._connect(parent.LEASE)
            self._start("parent", listener)
            return connection

    def _connect(self, wish: bytes) -> socket.socket | None:
        connection = socket.socket(socket.AF_UNIX)
        with contextlib.suppress(OSError):
            connection.connect(self._address)
            if parent.is_ours(connection):
                connection.sendall(wish)
                return connection
        connection.close()
        return None

    def _start(self, role: str, passed: socket.socket) -> None:
        process = subprocess.Popen(
            [self._python, _PROGRAM, role, str(passed.fileno())],
            env=self._env,
            stdin=subprocess.DEVNULL,
            pass_fds=[passed.fileno()],
            start_new_session=True,
        )
        threading.Thread(target=process.wait, daemon=True).start()
