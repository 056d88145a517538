"""Everything that a task needs before its first attempt: code, packages and a warm import."""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
import os
import shutil
import sys
from pathlib import Path
from typing import Any

from . import archive, environment, requirements
from .errors import Unusable
from .link import Link
from .outbox import Outbox
from .output import Lines, Masker
from .protocol import Assignment, Order
from .settings import Settings
from .spawner import Spawner
from .storage.access import Access
from .vitals import Vitals


def sha256_of(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        for block in iter(lambda: file.read(1 << 20), b""):
            digest.update(block)
    return digest.hexdigest()


class Workspace:
    def __init__(self, settings: Settings, assignment: Assignment, outbox: Outbox) -> None:
        log_dir = assignment.log_dir
        if assignment.private_log_dir:
            log_dir = os.path.expandvars(log_dir)
        self.assignment = dataclasses.replace(assignment, log_dir=log_dir)
        self.attempt = assignment.attempt
        """The attempt in whose log the wrapper's own lines belong."""
        self._settings, self._outbox, self._access = settings, outbox, Access(assignment)
        secrets = [os.environ.get(name, "") for name in assignment.secret_env]
        self.mask = Masker([*secrets, *self._access.secrets()])
        self.lines = self.new_lines()
        self.vitals = Vitals(settings.work)
        self._code = settings.work / "job"
        self._env = environment.for_task(assignment, os.environ)
        self._own_env: dict[str, str] = {}
        """What is this task's alone, and must not reach others through a shared parent."""

    def prepare(self, link: Link) -> Spawner:
        assignment, entry, python = self.assignment, self.assignment.entry, sys.executable
        self._fetch(link)
        if assignment.requirements:
            name, sha256, cache = assignment.requirements, assignment.sha256, self._settings.cache
            python = requirements.install(self._code, name, sha256, cache, self._env, self.lines)
        self._own_env = self._access.attach(link, python, self.say)
        spawner = Spawner(python, self._env, self.say)
        if assignment.warm_start:
            if entry.cold:
                self.say(f"[dcos-tf] starting cold: {entry.cold}\n")
            else:
                spawner.warm_up(self._settings.parent_group, self._own_modules())
        return spawner

    def request(self, order: Order, port: int | None) -> dict[str, Any]:
        """All that the job's process needs to know."""
        assignment = self.assignment
        env = {**self._env, **self._own_env}
        job_path = str(self._code / assignment.entry.path)
        return {
            "assignment": dataclasses.asdict(assignment),
            "env": environment.for_attempt(assignment, order, env, job_path),
            "args": environment.arguments(assignment, order),
            "cluster": order.cluster,
            "code": str(self._code),
            "work": str(self._settings.work),
            "host": self._settings.host,
            "port": port,
        }

    def chore_request(self, chore: str) -> dict[str, Any]:
        return {
            "assignment": dataclasses.asdict(self.assignment),
            "env": {**self._env, **self._own_env},
            "args": [],
            "code": str(self._code),
            "chore": chore,
        }

    def new_lines(self) -> Lines:
        return Lines(self.mask, lambda text: self.output(self.attempt, text))

    def output(self, attempt: int, lines: str) -> None:
        self._outbox.output(attempt, lines)
        if self._settings.echo:
            with contextlib.suppress(OSError):
                os.write(1, lines.encode(errors="replace"))

    def say(self, text: str) -> None:
        """Any thread may."""
        lines = self.new_lines()
        lines.feed(text.encode(errors="replace"))
        lines.close()

    def _fetch(self, link: Link) -> None:
        download = self._settings.work / "job.download"
        shutil.rmtree(self._code, ignore_errors=True)
        for _ in range(3):
            link.download("code", download)
            if sha256_of(download) == self.assignment.sha256:
                archive.unpack(download, self.assignment.filename, self._code)
                download.unlink()
                return
        raise Unusable("the job's bytes arrived with the wrong checksum three times")

    def _own_modules(self) -> set[str]:
        folder = self._code / self.assignment.entry.path
        packages = {path.parent.name for path in folder.glob("*/__init__.py")}
        return ({path.stem for path in folder.glob("*.py")} | packages) - {"__main__"}
