"""Everything that a task needs before its first attempt: code, packages and a warm import."""

from __future__ import annotations

import dataclasses
import hashlib
import os
import shutil
import sys
from pathlib import Path
from typing import Any

from . import archive, environment, logdir, requirements
from .errors import Unusable
from .link import Link
from .outbox import Outbox
from .output import Lines, Masker
from .protocol import Assignment, Order
from .settings import Settings
from .spawner import Spawner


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
        self.mask = Masker(os.environ.get(name, "") for name in assignment.secret_env)
        self.lines = Lines(self.mask, lambda text: outbox.output(assignment.attempt, text))
        self._settings = settings
        self._code = settings.work / "job"
        self._env = environment.for_task(assignment, os.environ)

    def prepare(self, link: Link) -> Spawner:
        assignment, entry, python = self.assignment, self.assignment.entry, sys.executable
        self._fetch(link)
        logdir.prepare(assignment, self.say)
        if assignment.requirements:
            name, sha256, cache = assignment.requirements, assignment.sha256, self._settings.cache
            python = requirements.install(self._code, name, sha256, cache, self._env, self.lines)
        spawner = Spawner(python, self._env, self.say)
        if assignment.warm_start and assignment.tf_job:
            if entry.cold:
                self.say(f"[dcos-tf] starting cold: {entry.cold}\n")
            else:
                spawner.warm_up(self._settings.parent_group, self._own_modules())
        return spawner

    def request(self, order: Order, port: int | None) -> dict[str, Any]:
        """All that the job's process needs to know."""
        assignment = self.assignment
        job_path = str(self._code / assignment.entry.path)
        return {
            "assignment": dataclasses.asdict(assignment),
            "env": environment.for_attempt(assignment, order, self._env, job_path),
            "args": environment.arguments(assignment, order),
            "cluster": order.cluster,
            "code": str(self._code),
            "host": self._settings.host,
            "port": port,
        }

    def say(self, text: str) -> None:
        self.lines.feed(text.encode(errors="replace"))
        self.lines.close()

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
