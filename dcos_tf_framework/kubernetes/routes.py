"""The routes that a scheduler has only in a pod. All need the job's token."""

import asyncio
import contextlib
import json
import tarfile
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tornado.http1connection import HTTP1Connection
from tornado.web import stream_request_body

from dcos_tf_wrapper import archive
from dcos_tf_wrapper.export import TOP

from ..backends.kubernetes.api import Api
from ..backends.kubernetes.backend import Installation
from ..backends.kubernetes.wrapper_pods import WrapperPods
from ..lifecycle.state import TaskState
from ..scheduler.api import users
from ..scheduler.api.base import BaseHandler, Refusal
from ..scheduler.api.server import Route
from ..scheduler.api.uploads import Upload
from ..scheduler.storage.remote import remote_for
from ..spec.errors import BadInput, Problem
from ..spec.findings import mask_url
from . import copying
from .intake import Intake
from .upkeep import Upkeep

_FULL = "the scheduler's claim may be full; kubernetes.scheduler_disk gives a new job's its size"


@dataclass(frozen=True)
class Desk:
    token: str
    intake: Intake
    upkeep: Upkeep
    api: Api
    installation: Installation

    async def work(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call it on another thread, and turn its Problem into an answer."""
        try:
            with self.upkeep.busy():
                return await asyncio.to_thread(function, *arguments)
        except Problem as problem:
            raise Refusal(400 if isinstance(problem, BadInput) else 502, str(problem)) from None
        except OSError as error:
            raise Refusal(507, f"{error.strerror}: {_FULL}") from None


class _Handler(BaseHandler):
    def initialize(self, desk: Desk) -> None:
        self.desk = desk

    def prepare(self) -> None:
        self.require_token(self.desk.token)
        self.desk.upkeep.touch()

    def asked(self) -> dict[str, Any]:
        with contextlib.suppress(ValueError, TypeError, RecursionError):
            request = dict(json.loads(self.request.body))
            if request.keys() >= {"id", "options", "target", "fresh", "install"}:
                return request
        raise Refusal(400, "the body is an object with id, options, target, fresh and install")


class Health(_Handler):
    def get(self) -> None:
        self.write({})


@stream_request_body
class Code(_Handler):
    def prepare(self) -> None:
        self._failure: OSError | None = None
        super().prepare()
        assert isinstance(self.request.connection, HTTP1Connection)
        self.request.connection.set_max_body_size(archive.MAX_BYTES)
        self._path = self.desk.intake.inbox / self.path_args[0]
        self._path.unlink(missing_ok=True)

    def data_received(self, chunk: bytes) -> None:
        if self._finished or self._failure:
            return
        self.desk.upkeep.touch()
        try:
            with self._path.open("ab") as file:
                file.write(chunk)
        except OSError as error:
            self._failure = error
            self._path.unlink(missing_ok=True)

    def put(self, sha256: str) -> None:
        if self._failure:
            raise Refusal(507, f"{self._failure.strerror}: {_FULL}")
        self._path.touch()
        self.write({})


class Runs(_Handler):
    async def post(self) -> None:
        try:
            await self.finish(await self.desk.work(self.desk.intake.submit, self.asked()))
        finally:
            self.desk.intake.announce()


class Adoption(_Handler):
    async def post(self) -> None:
        self.write(await self.desk.work(self.desk.intake.adopt, self.asked()))


class Withdrawal(_Handler):
    def post(self, id: str) -> None:
        self.write({"has_run": self.desk.intake.withdraw(id)})


class NoRun(_Handler):
    def prepare(self) -> None:
        raise Refusal(503, "the scheduler has no run yet")


def with_a_run(desk: Desk) -> list[Route]:
    handlers = {"health": Health, "code/([0-9a-f]{64})": Code, "runs": Runs, "adoption": Adoption}
    handlers["withdrawal/([0-9a-f]{32})"] = Withdrawal
    return [(f"/v1/{path}", handler, {"desk": desk}) for path, handler in handlers.items()]


def without_a_run(desk: Desk) -> list[Route]:
    return [*with_a_run(desk), (".*", NoRun, {"desk": desk})]


def files_handler(desk: Desk) -> type[users.Files]:
    """Nothing outside may reach the storage, so here the scheduler reads all kinds."""

    class Files(users.Files):
        async def fill(self, upload: Upload, task: str, path: str) -> None:
            run, live = self.run, self.scheduler.published.tasks[task]
            if not run.log_dir.path:
                raise Refusal(400, "a TFJob has no log_dir: its results are where it puts them")
            if "://" in run.log_dir.path:
                await desk.work(self._from_storage, upload, path)
            elif live.held and live.state not in (TaskState.PENDING, TaskState.STARTING):
                await super().fill(upload, task, path)
            else:
                here = desk.installation
                pods = WrapperPods(run.spec, here.names, here.code, run.id)
                manifests = pods.for_export(task, run.log_dir.path, path, upload.token)
                await desk.work(copying.run, desk.api, *manifests)

        def _from_storage(self, upload: Upload, path: str) -> None:
            root = self.run.log_dir.path.rstrip("/")
            if (remote := remote_for(self.run.spec.service, root)) is None:
                raise BadInput(f"cp cannot read {mask_url(root)}: use that storage's own client")
            with tempfile.TemporaryDirectory() as scratch, tarfile.open(upload.file, "w") as tar:
                if remote.copy(root if path == "." else f"{root}/{path}", Path(scratch, TOP)):
                    tar.add(Path(scratch, TOP), TOP)
            upload.whole = True

    return Files
