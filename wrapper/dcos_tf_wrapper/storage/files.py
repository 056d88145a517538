"""The few file operations that the wrapper needs, on a path or through TensorFlow on a URL."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, Union


class Plain:
    refusals = (OSError,)
    """What one path may give while the storage as a whole is well."""
    exists = staticmethod(os.path.lexists)
    is_folder = staticmethod(os.path.isdir)
    size = staticmethod(os.path.getsize)
    modified = staticmethod(os.path.getmtime)
    children = staticmethod(os.listdir)
    rename = staticmethod(os.replace)

    def make_folder(self, path: str) -> None:
        os.makedirs(path, exist_ok=True)

    def read(self, path: str) -> bytes:
        return Path(path).read_bytes()

    def write(self, path: str, data: bytes) -> None:
        Path(path).write_bytes(data)


class ThroughTensorFlow:
    """As the job itself will, so whatever works here works there."""

    def __init__(self, tf: Any) -> None:
        self._gfile = tf.io.gfile
        errors = tf.errors
        self.refusals = (
            errors.PermissionDeniedError,
            errors.FailedPreconditionError,
            errors.NotFoundError,
        )

    def exists(self, path: str) -> bool:
        return bool(self._gfile.exists(path))

    def is_folder(self, path: str) -> bool:
        return bool(self._gfile.isdir(path))

    def size(self, path: str) -> int:
        return int(self._gfile.stat(path).length)

    def modified(self, path: str) -> float:
        return float(self._gfile.stat(path).mtime_nsec / 1e9)

    def children(self, path: str) -> list[str]:
        return [name.rstrip("/") for name in self._gfile.listdir(path) if name.rstrip("/")]

    def rename(self, old: str, new: str) -> None:
        self._gfile.rename(old, new, overwrite=True)

    def make_folder(self, path: str) -> None:
        self._gfile.makedirs(path)

    def read(self, path: str) -> bytes:
        with self._gfile.GFile(path, "rb") as file:
            return bytes(file.read())

    def write(self, path: str, data: bytes) -> None:
        with self._gfile.GFile(path, "wb") as file:
            file.write(data)


Files = Union[Plain, ThroughTensorFlow]
