"""The scheduler in its pod. It serves one run after another, and may be ended at any time."""

import contextlib
import logging
import os
import signal
import sys
import tempfile
import threading
from pathlib import Path
from typing import NoReturn

from ..backends.kubernetes.api import Api, in_cluster
from ..backends.kubernetes.backend import Installation
from ..backends.kubernetes.names import SCHEDULER_PORT
from ..backends.kubernetes.wrapper_pods import scheduler_url
from ..scheduler.api import server
from ..scheduler.home import Home
from ..scheduler.service import Front, Service
from ..spec.errors import Problem
from . import routes
from .intake import Intake
from .objects import TOKEN_VARIABLE
from .upkeep import Upkeep


def main(installation: Installation) -> NoReturn:
    logging.getLogger("dcos_tf_framework").addHandler(logging.StreamHandler(sys.stdout))
    api, names = Api(in_cluster(), proxies=False), installation.names
    home = Home(installation.job)
    if home.lock(seconds=30) is None:
        raise Problem(f"another scheduler has {home.folder}")
    upkeep, intake = Upkeep(api, names, home), Intake(home)
    desk = routes.Desk(os.environ.pop(TOKEN_VARIABLE), intake, upkeep, api, installation)
    listener = server.listen("0.0.0.0", SCHEDULER_PORT)

    def leave(*_: object) -> None:
        upkeep.before_leaving()
        os._exit(0)

    signal.signal(signal.SIGTERM, leave)
    threading.Thread(target=upkeep.run, daemon=True).start()
    if home.read() is None:
        with server.serving(listener.dup(), routes.without_a_run(desk)):
            intake.arrived.wait()
    while True:
        intake.begin()
        snapshot = home.read()
        assert snapshot is not None
        service = Service(home, snapshot.run)
        upkeep.look_after(service.scheduler)
        intake.interrupt(service.scheduler)
        front = Front(
            listener.dup(),
            scheduler_url(names),
            routes.with_a_run(desk),
            stays=True,
            token=desk.token,
            uploads=Path(tempfile.gettempdir()),
            handlers={"/v1/files": routes.files_handler(desk)},
        )
        with contextlib.closing(front.listener):
            service.serve(front=front)
