"""Every route in one table."""

from collections.abc import Mapping

from tornado.web import RequestHandler

from . import public, tasks, users
from .base import NotFound
from .server import Route
from .shared import Shared
from .uploads import Receiver, Uploads

_TASK = "/v1/tasks/([a-z0-9-]+)"


class Wrapper(RequestHandler):
    """Open, as the Mesos fetcher sends no token. It is this project's code, not the job's."""

    def initialize(self, archive: bytes) -> None:
        self._archive = archive

    def get(self) -> None:
        self.set_header("Content-Type", "application/octet-stream")
        self.write(self._archive)


def for_export(wrapper: bytes, uploads: Uploads) -> list[Route]:
    """All that a task needs in order to send files."""
    return [
        (r"/v1/wrapper\.pyz", Wrapper, {"archive": wrapper}),
        ("/v1/upload", Receiver, {"uploads": uploads}),
    ]


def for_scheduler(
    wrapper: bytes, shared: Shared, instead: Mapping[str, type[RequestHandler]]
) -> list[Route]:
    handlers: dict[str, type[RequestHandler]] = {
        f"{_TASK}/assignment": tasks.Assignment,
        f"{_TASK}/code": tasks.Code,
        f"{_TASK}/storage": tasks.Storage,
        f"{_TASK}/order": tasks.Order,
        f"{_TASK}/reports": tasks.Reports,
        "/v1/status": users.Status,
        "/v1/overview": users.Overview,
        "/v1/logs": users.Logs,
        "/v1/stacks": users.Stacks,
        "/v1/stop": users.Stop,
        "/v1/files": users.Files,
        "/metrics": public.Metrics,
        ".*": NotFound,
    }
    own = [(path, instead.get(path, usual), {"shared": shared}) for path, usual in handlers.items()]
    return [*for_export(wrapper, shared.uploads), ("/", public.Page, {}), *own]
