"""Calls the scheduler of a job whose home is on this machine."""

import contextlib
import http.client
import json
from collections.abc import Iterator
from urllib.parse import urlsplit

from dcos_tf_wrapper.protocol import TOKEN_HEADER

from ..scheduler.home import Home
from ..spec.errors import Problem


@contextlib.contextmanager
def call(
    home: Home, method: str, path: str, body: object = None, timeout: float | None = 5
) -> Iterator[http.client.HTTPResponse]:
    try:
        url, token = home.url_file.read_text().strip(), home.token_file.read_text().strip()
        connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=timeout)
        with contextlib.closing(connection):
            content = None if body is None else json.dumps(body)
            connection.request(method, path, content, headers={TOKEN_HEADER: token})
            yield connection.getresponse()
    except (ConnectionError, TimeoutError, FileNotFoundError, http.client.HTTPException) as error:
        raise Problem(f"the scheduler of {home.name} does not answer: {error}") from None
