"""Words an exception of the job: its traceback, and whether a restart could help."""

from __future__ import annotations

import os
import re
import traceback
from typing import Any

from . import hints
from .errors import Unusable

_PROGRAM = os.path.dirname(os.path.dirname(__file__))
_OUR_FILES = (_PROGRAM, "<frozen importlib")
_IMPORTLIB = os.path.join("importlib", "__init__.py")
_OUR_LINES = re.compile(
    rf'^ *File "{re.escape(_PROGRAM)}/.*\n(\n|    (?! *File ").*\n)?', re.MULTILINE
)
_ECHOES = ("UnavailableError", "AbortedError", "CancelledError", "PSUnavailableError")
"""What TensorFlow raises when a peer has gone."""


def explain(error: BaseException) -> dict[str, Any]:
    if isinstance(error, SystemExit):
        if isinstance(error.code, int):
            return {"code": error.code % 256 or 1, "reason": "", "detail": ""}
        return {"code": 1, "reason": f"exited: {_first_line(error)}", "detail": str(error.code)}
    if isinstance(error, Unusable):
        return {"code": 1, "reason": str(error), "detail": "", "fatal": True}
    kind, text = type(error), _first_line(error)
    hint = hints.for_error(error)
    return {
        "code": 1,
        "reason": f"raised {kind.__name__}" + (f": {text}" if text else ""),
        "detail": _traceback(error) + (f"\nhint: {hint}" if hint else ""),
        "fatal": bool(hint) or isinstance(error, (ImportError, SyntaxError)),
        "echo": kind.__module__.startswith("tensorflow") and kind.__name__ in _ECHOES,
    }


def _first_line(error: BaseException) -> str:
    try:
        return str(error).strip().partition("\n")[0]
    except Exception:
        return ""


def _traceback(error: BaseException) -> str:
    whole = traceback.TracebackException.from_exception(error)
    waiting = [whole]
    while waiting:
        part = waiting.pop()
        part.stack[:] = [frame for frame in part.stack if not _is_ours(frame.filename)]
        waiting += filter(None, (part.__cause__, part.__context__))
    # An error in a TensorFlow graph has, in its message, the stack at which its op was defined.
    return _OUR_LINES.sub("", "".join(whole.format())).rstrip()


def _is_ours(filename: str) -> bool:
    return filename.startswith(_OUR_FILES) or filename.endswith(_IMPORTLIB)
