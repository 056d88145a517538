"""Gives a task's processes what they need to reach HDFS and GCS."""

from __future__ import annotations

import os
from typing import Any, Callable

from ..link import Link
from ..protocol import GCS_KEY_VARIABLE, Assignment


class Access:
    def __init__(self, assignment: Assignment) -> None:
        self._schemes = assignment.storage
        self._gcs_key = os.environ.pop(GCS_KEY_VARIABLE, "")

    def secrets(self) -> list[str]:
        if not self._gcs_key:
            return []
        from . import gcs

        return gcs.secrets_in(self._gcs_key)

    def attach(self, link: Link, python: str, say: Callable[[str], None]) -> dict[str, str]:
        """Return variables for the task's processes."""

        def fetch(scheme: str) -> dict[str, Any]:
            facts: dict[str, Any] = link.get("storage", scheme=scheme)
            return facts

        env: dict[str, str] = {}
        if "gs" in self._schemes:
            from . import gcs

            env.update(gcs.attach(self._gcs_key, fetch("gs")))
        if "hdfs" in self._schemes:
            from .. import hdfs

            env.update(hdfs.attach(lambda: fetch("hdfs"), python, say))
        return env
