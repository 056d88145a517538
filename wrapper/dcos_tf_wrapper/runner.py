"""Inside the job's process: runs the user's code as a function or as a script."""

from __future__ import annotations

import contextlib
import faulthandler
import importlib
import importlib.util
import json
import os
import signal
import socket
import sys
import threading
import time
import types
from pathlib import Path
from typing import Any, Callable, NoReturn

from . import failures, hints, ports, tensorboard_task, tensorflow_api
from .channel import Channel
from .errors import Unusable
from .protocol import Assignment
from .storage import chores
from .vitals import Vitals

_replaced: list[types.ModuleType] = []


class _Stopped(BaseException):
    """Ends a task that serves as a script would end, so that its files and writers are flushed."""


def run(request: dict[str, Any], news: Channel) -> int:
    """Return the process's exit code."""
    pid = os.getpid()
    try:
        _Runner(request, news).run()
    except BaseException as error:
        if isinstance(error, _Stopped) or (isinstance(error, SystemExit) and not error.code):
            return 0
        failure = failures.explain(error)
        if os.getpid() == pid:
            news.send({"kind": "failed", **failure})
        if failure["detail"]:
            os.write(2, failure["detail"].encode(errors="replace") + b"\n")
        return int(failure["code"])
    return 0


class _Runner:
    def __init__(self, request: dict[str, Any], news: Channel) -> None:
        self._request, self._news = request, news
        self._assignment = Assignment.parse(request["assignment"])
        self._entry = self._assignment.entry
        self._file = Path(request["code"], self._entry.file)
        self._server: Any = None

    def run(self) -> None:
        self._become_the_job()
        request, assignment = self._request, self._assignment
        if "hdfs" in assignment.storage:
            from . import hdfs

            tensorflow_api.after_import(hdfs.register)
        if "chore" in request:
            self._news.send({"kind": "done", **chores.do(request["chore"], assignment)})
        elif assignment.tf_job is None:
            tensorboard_task.run(assignment.log_dir, request["host"], request["port"])
        else:
            self._job()

    def _job(self) -> None:
        sys.path.insert(0, str(Path(self._request["code"], self._entry.path)))
        vitals = Vitals(Path(self._request["work"]))
        vitals.offer_stacks(self._news)
        tensorflow_api.after_import(vitals.count_calls)
        tensorflow_api.after_import(lambda: tensorflow_api.watch_all_reduce(self._on_all_reduce))
        if self._assignment.tf_compat_v1:
            tensorflow_api.alias_v1()
        if self._entry.parameters is None:
            self._script()
        elif self._assignment.tf_job == "ps":
            self._lazy_server().start()
            _serve()
        else:
            self._function(self._entry.parameters)

    def _on_all_reduce(self) -> None:
        cluster = json.loads(os.environ.get("TF_CONFIG", "{}")).get("cluster", {})
        if "ps" not in cluster:
            leaders = cluster.get("chief") or cluster.get("worker")
            if leaders and not self._assignment.leads:
                _await_listener(leaders[0])
            return
        if self._entry.parameters is not None:
            raise Unusable(f"would hang, since {hints.ALL_REDUCE_WITH_PS}")
        # A script also runs on the parameter servers, and may do something of its own there.
        self._news.send({"kind": "caution", "text": hints.ALL_REDUCE_WITH_PS})

    def _become_the_job(self) -> None:
        """Leave nothing by which a fork of the warm parent differs from a new process."""
        os.environ.update(self._request["env"])
        os.chdir(Path(self._request["code"], self._entry.root))
        sys.argv = [str(self._file), *self._request["args"]]
        importlib.invalidate_caches()
        faulthandler.enable(all_threads=False)
        if "numpy.random" in sys.modules:
            sys.modules["numpy.random"].seed()
        if "tensorflow" in sys.modules:
            tensorflow_api.load()

    def _script(self) -> None:
        module = types.ModuleType("__main__")
        module.__file__ = str(self._file)
        module.__package__ = self._entry.module.rpartition(".")[0] or None
        _replaced.append(sys.modules["__main__"])
        sys.modules["__main__"] = module
        exec(compile(self._file.read_bytes(), self._file, "exec", dont_inherit=True), vars(module))

    def _function(self, parameters: list[str]) -> None:
        main = self._import().main
        listens = self._request["port"] is not None
        values = {"log_dir": self._assignment.log_dir, "context": self._assignment.context}
        server = self._lazy_server() if listens and "server" in parameters else None
        try:
            if self._entry.positional:
                main(server, *values.values())
            else:
                main(**{name: values.get(name, server) for name in parameters})
        except SystemExit as exit:
            if exit.code:
                raise
        if listens:
            # Its work includes that of the threads which the interpreter would wait for.
            threading._shutdown()  # type: ignore[attr-defined]
            if "tensorflow" in sys.modules and not ports.is_served(self._request["port"]):
                self._lazy_server().start()
            self._finish()

    def _import(self) -> Any:
        name = self._entry.module
        if "." in name:
            return importlib.import_module(name)
        # By its file, since a job called `test` or `code` must not give way to the library's.
        spec = importlib.util.spec_from_file_location(name, self._file)
        assert spec
        assert spec.loader
        module = importlib.util.module_from_spec(spec)
        sys.modules.setdefault(name, module)
        spec.loader.exec_module(module)
        return module

    def _lazy_server(self) -> Any:
        if self._server is None:
            # A task that need not end for the job to succeed has no work left once it joins.
            on_join = _serve if self._assignment.decides else self._finish
            cluster = self._request["cluster"]
            self._server = tensorflow_api.lazy_server(self._assignment, cluster, on_join)
        return self._server

    def _finish(self) -> NoReturn:
        with contextlib.suppress(ValueError):  # On another thread than the main one.
            signal.signal(signal.SIGTERM, _stop)
        _serve(lambda: self._news.send({"kind": "finished"}))


def _serve(announce: Callable[[], None] = lambda: None) -> NoReturn:
    """Let TensorFlow's threads answer peers until the job ends."""
    sys.stdout.flush()
    announce()
    while True:
        # Unlike a pause, this notices a signal that one of TensorFlow's threads has received.
        time.sleep(0.05)


def _stop(*_: object) -> NoReturn:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise _Stopped


def _await_listener(address: str) -> None:
    """gRPC pauses for a second once it is refused, so it must not call the leader too early."""
    host, _, port = address.rpartition(":")
    deadline = time.monotonic() + 2
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError, ValueError):
            socket.create_connection((host, int(port)), 1).close()
            return
        time.sleep(0.01)
