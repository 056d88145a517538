"""The scheduler as a Marathon app, which may be ended and started elsewhere at any time.

Whatever ends it is answered with another start. So it stays up to say what is wrong, and stays
after the verdict.
"""

import contextlib
import logging
import os
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn, TypeVar

import requests

from ..backends import dcos_names
from ..client import removal, runs
from ..scheduler.api import server
from ..scheduler.home import Home, write_private
from ..scheduler.records import Run, Snapshot
from ..scheduler.service import Front, Service
from ..spec.errors import BadInput, Problem
from . import api
from .app import App

T = TypeVar("T")

TOKEN_FILE = "dcos-tf-token"
VIP_SECONDS = 300
_MAX_PAUSE = 60
_SUPERSEDED = "its options have changed"


def _say(text: str) -> None:
    print(text, flush=True)


class Marathon:
    def __init__(self, app: App) -> None:
        os.environ["DCOS_TF_HOME"] = str(app.sandbox / "dcos-tf")
        logging.getLogger("dcos_tf_framework").addHandler(logging.StreamHandler(sys.stdout))
        self._app, self._board = app, api.Board()
        self._home = Home(app.name, app.state_url)
        self._url = dcos_names.scheduler_url(app.name)
        self._listener = server.listen("0.0.0.0", app.port)
        self._publish_token(self._board.token)

    def run(self) -> NoReturn:
        if self._app.uninstalling:
            self._uninstall()
        with contextlib.ExitStack() as stack:
            with self._standby():
                before = self._patiently("reading the job's state", self._home.read)
                if before and before.uninstalling:
                    self._board.errors = ["the job is partly uninstalled: finish the uninstall"]
                    _for_ever()
                new = self._choose(before, stack)
                self._await_vip()
                self._home.lock()
                old = self._adopt() if before else None
            if old and new:
                _say(f"{_SUPERSEDED}: stopping the job, to start it anew")
                self._serve(old, cancel=True)
            if new:
                runs.begin(self._home, *new, before, True, _say)
        run = new[0] if new else old
        assert run is not None
        self._home.remember_store()
        self._serve(run, cancel=False)
        raise Problem("the scheduler has stopped")

    def _choose(
        self, before: Snapshot | None, stack: contextlib.ExitStack
    ) -> tuple[Run, Path] | None:
        """The new run, or None if the stored one is to go on."""
        standing = before if before and before.job.reason != _SUPERSEDED else None

        def stage() -> tuple[Run, Path] | None:
            options = self._app.options()
            if standing and not runs.differences(standing.run.options, options.values):
                return None
            proposal = runs.propose(self._home, options, self._app.target, False, _say)
            return stack.enter_context(runs.staged(proposal, before, _say))

        if standing is None:
            return self._patiently("fetching the job", stage)
        try:
            return _retried(stage)
        except Problem as problem:
            self._board.errors = [f"the new options are refused, and the old ones stand: {problem}"]
            _say(self._board.errors[0])
            return None

    def _adopt(self) -> Run:
        app = self._app
        return runs.adopt(self._home, app.target, app.examples, True, _say)

    def _serve(self, run: Run, cancel: bool) -> None:
        service = Service(self._home, run)
        self._publish_token(run.user_token)
        self._board.scheduler = service.scheduler
        if cancel:
            service.scheduler.cancel(_SUPERSEDED)
        front = Front(self._listener.dup(), self._url, api.routes(self._board), stays=not cancel)
        service.serve(front=front)
        self._board.scheduler = None

    def _uninstall(self) -> NoReturn:
        def remove() -> None:
            if snapshot := self._home.read():
                removal.uninstall(self._home, snapshot, False, _say, self._app.target)

        self._board.step = ("uninstall", "IN_PROGRESS", "")
        with self._standby():
            self._patiently("uninstalling", remove)
            self._board.step = ("uninstall", "COMPLETE", "nothing is left")
            _say("uninstalled")
            _for_ever()

    def _patiently(self, doing: str, step: Callable[[], T]) -> T:
        """Even bad input may be mended from outside, as when a missing file is uploaded."""
        board, pause = self._board, 1.0
        while True:
            board.step = (board.step[0], "IN_PROGRESS", doing)
            try:
                result = step()
            except Problem as problem:
                _say(f"{doing}: {problem}")
                board.step = (board.step[0], "IN_PROGRESS", str(problem))
                board.errors = [str(problem)] if isinstance(problem, BadInput) else []
            else:
                board.errors = []
                return result
            time.sleep(pause)
            pause = min(2 * pause, _MAX_PAUSE)

    def _await_vip(self) -> None:
        """It leads here only once Marathon has seen a healthy task, and agents fetch through it."""
        self._board.step = ("start", "IN_PROGRESS", f"waiting to be reachable at {self._url}")
        deadline = time.monotonic() + VIP_SECONDS
        with requests.Session() as session:
            session.trust_env = False
            while time.monotonic() < deadline:
                with contextlib.suppress(requests.RequestException, KeyError, TypeError):
                    answer = session.get(f"{self._url}/v1/health", timeout=5).json()
                    if answer["instance"] == self._board.instance:
                        return
                time.sleep(0.25)
        _say(f"warning: {self._url} does not lead here, and tasks need it to")

    def _standby(self) -> contextlib.AbstractContextManager[object]:
        return server.serving(self._listener.dup(), api.standby_routes(self._board))

    def _publish_token(self, token: str) -> None:
        write_private(self._app.sandbox / TOKEN_FILE, f"{token}\n".encode())
        self._board.token = token


def _retried(step: Callable[[], T]) -> T:
    """A few times only, as running tasks are without their scheduler meanwhile."""
    for pause in (2, 8, 30):
        try:
            return step()
        except BadInput:
            raise
        except Problem as problem:
            _say(f"{problem}; trying again")
            time.sleep(pause)
    return step()


def _for_ever() -> NoReturn:
    while True:
        threading.Event().wait()
