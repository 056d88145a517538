"""Sends a file or folder of `log_dir` as a tar. A path that is not there gives an empty one."""

from __future__ import annotations

import contextlib
import http.client
import os
import tarfile
from typing import Any
from urllib.parse import urlsplit

from .protocol import TOKEN_HEADER

TOP = "copy"
"""The name of the tar's one top entry."""
FAILURE = "failure"
"""The name of a last entry whose comment says why the copy is not whole."""


class _Chunks:
    def __init__(self, connection: http.client.HTTPConnection) -> None:
        self._connection = connection

    def write(self, data: bytes) -> None:
        if data:
            self._connection.send(b"%x\r\n%b\r\n" % (len(data), data))


def send(url: str, token: str, log_dir: str, path: str) -> None:
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=120)
    with contextlib.closing(connection):
        connection.putrequest("PUT", "/v1/upload")
        connection.putheader(TOKEN_HEADER, token)
        connection.putheader("Transfer-Encoding", "chunked")
        connection.endheaders()
        chunks: Any = _Chunks(connection)
        with tarfile.open(
            fileobj=chunks, mode="w|", bufsize=1 << 18, dereference=True, format=tarfile.PAX_FORMAT
        ) as tar:
            try:
                _add(tar, os.path.join(log_dir, path), TOP, frozenset())
            except PermissionError as error:
                note = tarfile.TarInfo(FAILURE)
                note.pax_headers = {"comment": f"{error.filename}: {error.strerror}"}
                tar.addfile(note)
        connection.send(b"0\r\n\r\n")
        status = connection.getresponse().status
    if status != 200:
        raise http.client.HTTPException(f"{url} answered {status}")


def _add(tar: tarfile.TarFile, path: str, name: str, above: frozenset[str]) -> None:
    real = os.path.realpath(path)
    # A running job deletes its old checkpoints at any time.
    with contextlib.suppress(FileNotFoundError):
        if os.path.isfile(real):
            with open(real, "rb") as file:
                tar.addfile(tar.gettarinfo(arcname=name, fileobj=file), file)
        elif os.path.isdir(real) and real not in above:
            tar.add(real, name, recursive=False)
            for child in sorted(os.listdir(real)):
                _add(tar, os.path.join(real, child), f"{name}/{child}", above | {real})
