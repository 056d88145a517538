"""Turns a process's bytes into whole lines with no secret in them."""

from __future__ import annotations

import codecs
import json
import os
import re
from collections import deque
from typing import Callable, Iterable

MASK = "********"
MAX_LINE = 16 * 1024
_TAIL_LINES = 20
_TAIL_WIDTH = 400


class Masker:
    """Hides each secret whole, line by line, and as `repr` and JSON would spell it."""

    def __init__(self, secrets: Iterable[str]) -> None:
        forms = set()
        for secret in secrets:
            forms |= {secret.strip(), repr(secret)[1:-1], json.dumps(secret)[1:-1]}
            forms |= {line.strip() for line in secret.splitlines() if len(line.strip()) >= 4}
        self._forms = sorted(filter(str.strip, forms), key=len, reverse=True)
        self.longest = len(self._forms[0]) if self._forms else 0

    def __call__(self, text: str) -> str:
        for form in self._forms:
            text = text.replace(form, MASK)
        return text


class Lines:
    def __init__(self, mask: Masker, sink: Callable[[str], None]) -> None:
        self._mask, self._sink = mask, sink
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._rest = ""
        self._tail: deque[str] = deque(maxlen=_TAIL_LINES)

    @property
    def tail(self) -> str:
        return "\n".join(line[:_TAIL_WIDTH] for line in list(self._tail))

    def pump(self, fd: int) -> None:
        """Read a pipe to its end."""
        for data in iter(lambda: os.read(fd, 1 << 16), b""):
            self.feed(data)
        self.close()

    def feed(self, data: bytes) -> None:
        text = self._mask(self._rest + self._decoder.decode(data))
        # A progress bar's carriage returns end lines too. A last one may be half of a CRLF.
        text = re.sub(r"\r+\n|\r+(?=[^\r])", "\n", text.replace("\b", ""))
        end = text.rfind("\n") + 1
        whole, self._rest = text[:end], text[end:]
        while len(self._rest) > MAX_LINE + self._mask.longest:
            whole += self._rest[:MAX_LINE] + "\n"
            self._rest = self._rest[MAX_LINE:]
        if whole:
            self._tail.extend(whole[:-1].rsplit("\n", _TAIL_LINES)[-_TAIL_LINES:])
            self._sink(whole)

    def close(self) -> None:
        if self._rest.strip("\r"):
            self.feed(b"\n")
