"""The routes that people and their programs use."""

from ...lifecycle.events import Cancel
from .. import status
from .base import Handler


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


ROUTES: list[tuple[str, type[Handler]]] = [(r"/v1/status", Status), (r"/v1/stop", Stop)]
