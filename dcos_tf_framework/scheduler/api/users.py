"""The routes that people and their programs use."""

import asyncio
import contextlib
import uuid

from ...lifecycle.events import Cancel
from .. import status
from .base import Handler, Refusal

_ERRAND_SECONDS = 30


class UserHandler(Handler):
    def prepare(self) -> None:
        self.require_token(self.run.user_token)


class Status(UserHandler):
    def get(self) -> None:
        self.write(status.describe(self.run, self.scheduler.published))


class Stop(UserHandler):
    async def post(self) -> None:
        """Cancel the job if it has no verdict, and end the scheduler once no task is left."""
        await self.stored(lambda: self.scheduler.emit(Cancel("it was stopped by a user")))
        self.set_status(202)
        self.write({})


class Files(UserHandler):
    async def get(self) -> None:
        """A path in a live task's `log_dir`, as a tar."""
        task, path = self.get_query_argument("task"), self.get_query_argument("path", ".", False)
        if task not in self.run.spec.tasks:
            raise Refusal(404, "there is no such task")
        if path.startswith("/") or ".." in path.split("/"):
            raise Refusal(400, "the path leaves log_dir")
        upload = self.shared.uploads.expect()
        errand = {"id": uuid.uuid4().hex, "kind": "export", "path": path, "token": upload.token}
        errands = self.shared.errands.setdefault(task, [])
        errands.append(errand)
        self.shared.notify(task)
        try:
            with contextlib.suppress(asyncio.TimeoutError):
                await asyncio.wait_for(upload.begun.wait(), _ERRAND_SECONDS)
                await upload.ended.wait()
            if not upload.whole:
                raise Refusal(502, f"{task} did not send its files; its log may say why")
            await self.send_file(upload.file)
        finally:
            errands.remove(errand)
            self.shared.uploads.discard(upload)
