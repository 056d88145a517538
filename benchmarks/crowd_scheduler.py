"""`dcos-tf` with a backend that starts nothing, and lists the wrappers that it would have started.

All else is real: the lifecycle, the store, the API and the logs.
"""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from unittest import mock

from dcos_tf_framework import cli
from dcos_tf_framework.backends import choice
from dcos_tf_framework.backends.base import Context, Plan
from dcos_tf_framework.backends.local.backend import HOST, LocalBackend
from dcos_tf_framework.lifecycle.events import Placed

LAUNCHES_VARIABLE = "BENCHMARK_LAUNCHES"
"""Names the file that gets a line for each launch."""


class ListingBackend(LocalBackend):
    def start(self, context: Context, plan: Plan, held: Mapping[str, int]) -> None:
        self._context, self._plan, self._wrappers = context, plan, {}

    def launch(self, task: str, launch: int) -> None:
        plan = self._plan
        facts = {"job": self.spec.name, "run": plan.run, "task": task, "launch": launch}
        with Path(os.environ[LAUNCHES_VARIABLE]).open("a") as file:
            file.write(json.dumps({**facts, "url": plan.url, "token": plan.token(task, launch)}))
            file.write("\n")
        self._context.emit(Placed(task, launch, HOST))


if __name__ == "__main__":
    with mock.patch.object(choice, "create", lambda _, spec, site: ListingBackend(spec, site)):
        cli.main()
