"""Serves the routes for as long as the scheduler runs."""

import asyncio
import contextlib
import socket
import threading
from collections.abc import Iterator

from tornado.httpserver import HTTPServer
from tornado.web import Application

from ...lifecycle.state import Job
from . import tasks, users
from .base import NotFound, Shared

MAX_REQUEST = 8 << 20


@contextlib.contextmanager
def serving(listener: socket.socket, shared: Shared) -> Iterator[None]:
    loop, closing = asyncio.new_event_loop(), asyncio.Event()

    def wake(old: Job, new: Job, changed: set[str]) -> None:
        everyone = (old.epoch, old.attempt) != (new.epoch, new.attempt)
        for task in shared.news.keys() if everyone else changed:
            if task in shared.news:
                shared.news[task].notify_all()

    def on_publish(old: Job, new: Job, changed: set[str]) -> None:
        loop.call_soon_threadsafe(wake, old, new, changed)

    async def serve() -> None:
        arguments = {"shared": shared}
        application = Application(
            [(path, handler, arguments) for path, handler in (*tasks.ROUTES, *users.ROUTES)],
            default_handler_class=NotFound,
            default_handler_args=arguments,
            log_function=lambda handler: None,
        )
        server = HTTPServer(application, max_body_size=MAX_REQUEST, idle_connection_timeout=60)
        listener.setblocking(False)
        server.add_socket(listener)
        await closing.wait()
        server.stop()
        await server.close_all_connections()
        unanswered = asyncio.all_tasks() - {asyncio.current_task()}
        for request in unanswered:
            request.cancel()
        await asyncio.gather(*unanswered, return_exceptions=True)

    shared.scheduler.on_publish = on_publish
    thread = threading.Thread(target=loop.run_until_complete, args=[serve()], daemon=True)
    thread.start()
    try:
        yield
    finally:
        loop.call_soon_threadsafe(closing.set)
        thread.join()
        loop.close()
