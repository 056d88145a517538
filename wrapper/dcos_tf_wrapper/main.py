"""The wrapper's programs. Each imports only what it needs, as two of them become the job."""

from __future__ import annotations

import os
import socket
import sys


def main(arguments: list[str]) -> int:
    program, *rest = arguments
    if program == "supervise":
        from .settings import Settings
        from .supervisor import Supervisor

        return Supervisor(Settings.parse(rest)).run()

    if program == "export":
        from . import export, protocol

        url, log_dir, path = rest
        export.send(url, os.environ[protocol.TOKEN_VARIABLE], log_dir, path)
        return 0

    from .channel import Channel

    if program == "hdfs-gateway":
        from .hdfs import LIBRARIES

        sys.path.insert(0, os.path.join(sys.path[0], LIBRARIES))
        from .hdfs import gateway

        listener, supervisor = (socket.socket(fileno=int(fd)) for fd in rest)
        gateway.serve(listener, Channel(supervisor))

    from . import keeper, parent, runner

    # The job must not find this archive on its path.
    del sys.path[0]
    passed = socket.socket(fileno=int(rest[0]))
    wrapper = parent.serve(passed) if program == "parent" else Channel(passed)
    request, news = keeper.fork_job(wrapper)
    # Returning lets the interpreter end as it would for a script, exit handlers included.
    return runner.run(request, Channel(socket.socket(fileno=news)))
