"""The routes that DC/OS and the SDK's clients expect of a scheduler.

They are there from the first moment, before there is a job and after it has been removed.
"""

import json
import secrets
from dataclasses import dataclass, field
from functools import partial

from dcos_tf_wrapper.protocol import TOKEN_HEADER

from ..backends.mesos.framework import RECORD
from ..scheduler import metrics
from ..scheduler.api import public
from ..scheduler.api.base import BaseHandler, Refusal
from ..scheduler.api.server import Route
from ..scheduler.core import Scheduler
from ..scheduler.records import BACKEND
from . import plans


@dataclass
class Board:
    """What the routes tell. The main thread sets it, and the API's thread reads it."""

    instance: str = field(default_factory=lambda: secrets.token_hex(8))
    token: str = field(default_factory=lambda: secrets.token_hex(32))
    step: tuple[str, str, str] = ("start", "STARTING", "")
    """Name, status and message of all that is going on, while no job is."""
    errors: list[str] = field(default_factory=list)
    scheduler: Scheduler | None = None

    @property
    def why_no_job(self) -> str:
        return "; ".join(self.errors) or self.step[2] or "starting"


class _Handler(BaseHandler):
    def initialize(self, board: Board) -> None:
        self.board = board

    def answer(self, value: object) -> None:
        self.set_header("Content-Type", "application/json")
        self.write(json.dumps(value))

    def authorized_scheduler(self) -> Scheduler:
        self.require_token(self.board.token)
        if self.board.scheduler is None:
            raise Refusal(503, self.board.why_no_job)
        return self.board.scheduler


class Health(_Handler):
    def get(self) -> None:
        self.answer({"instance": self.board.instance})


class FrameworkId(_Handler):
    def get(self) -> None:
        """Any list but the one that Cosmos has seen, an empty one too, would block an uninstall."""
        scheduler = self.board.scheduler
        record = scheduler.stored.get(BACKEND + RECORD) if scheduler else None
        if record is None:
            raise Refusal(404, "there is no framework")
        self.answer([record["id"]])


class Plans(_Handler):
    def get(self, name: str | None) -> None:
        board, scheduler = self.board, self.board.scheduler
        if name != "deploy":
            self.require_token(board.token)
        if name is None:
            self.answer(plans.NAMES)
            return
        if name not in plans.NAMES:
            raise Refusal(404, "there is no such plan")
        if scheduler:
            plan = plans.of_job(name, scheduler.current.spec, scheduler.published, board.errors)
        else:
            plan = plans.single(*board.step, board.errors)
        self.set_status(plans.http_status(plan))
        # Cosmos needs only the code. A reason may quote the job's output.
        brief: plans.Message = plan | {"errors": [], "phases": []}
        self.answer(plan if self.has_token(board.token) else brief)


class Pods(_Handler):
    def get(self, name: str | None, status: str | None) -> None:
        scheduler = self.authorized_scheduler()
        run, job = scheduler.current, scheduler.published
        if name is None:
            self.answer(plans.pods(run.spec, job, run.id) if status else list(run.spec.tasks))
        elif name in job.tasks and status:
            self.answer(plans.instance(job.tasks[name], run.id))
        else:
            raise Refusal(404, "there is no such pod")


class Eviction(_Handler):
    async def post(self, name: str, how: str) -> None:
        scheduler = self.authorized_scheduler()
        if name not in scheduler.published.tasks:
            raise Refusal(404, "there is no such pod")
        if not scheduler.published.tasks[name].held:
            raise Refusal(409, f"{name} is not running")
        await self.stored_by(scheduler, partial(scheduler.backend.evict, name, how == "replace"))
        self.answer({"pod": name, "tasks": [f"{name}-node"]})


class Endpoints(_Handler):
    def get(self, name: str | None) -> None:
        scheduler = self.authorized_scheduler()
        found = plans.endpoints(scheduler.current.spec, scheduler.published)
        if name is not None and name not in found:
            raise Refusal(404, "there is no such endpoint")
        self.answer(found[name] if name else list(found))


class Standby(_Handler):
    def prepare(self) -> None:
        """Wrappers take any failure but a 410 to mean that the scheduler is away."""
        self.authorized_scheduler()
        raise Refusal(404, "no such route")


class NoOverview(_Handler):
    def get(self) -> None:
        """Anyone may know that there is no job. The reason may quote its options."""
        board = self.board
        if self.has_token(board.token):
            self.set_status(503)
            error = "uninstall: " * (board.step[0] == "uninstall") + board.why_no_job
        else:
            self.set_status(401)
            error = f"this needs the right token in {TOKEN_HEADER}"
        self.answer({"error": error, "standby": True})


class NoMetrics(_Handler):
    def get(self) -> None:
        self.set_header("Content-Type", metrics.CONTENT_TYPE)
        self.write(metrics.without_a_job())


def routes(board: Board) -> list[Route]:
    handlers: dict[str, type[_Handler]] = {
        "/v1/health": Health,
        "/v1/state/frameworkId": FrameworkId,
        "/v1/plans(?:/([^/]+))?": Plans,
        r"/v1/pod(?:/([a-z-]+-\d+))?(/status)?": Pods,
        "/v1/pod/([^/]+)/(restart|replace)": Eviction,
        "/v1/endpoints(?:/([^/]+))?": Endpoints,
    }
    return [(path, handler, {"board": board}) for path, handler in handlers.items()]


def standby_routes(board: Board) -> list[Route]:
    handlers = {"/v1/overview": NoOverview, "/metrics": NoMetrics, ".*": Standby}
    own: list[Route] = [(path, handler, {"board": board}) for path, handler in handlers.items()]
    return [*routes(board), ("/", public.Page, {}), *own]
