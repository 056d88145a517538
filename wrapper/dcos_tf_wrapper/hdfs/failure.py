"""What goes wrong with HDFS, in TensorFlow's terms. Only UNAVAILABLE is worth another try."""

from __future__ import annotations

import enum
import re
from typing import Any


class Code(enum.IntEnum):
    """Those of TensorFlow's status codes that a filesystem gives."""

    INVALID_ARGUMENT = 3
    NOT_FOUND = 5
    ALREADY_EXISTS = 6
    PERMISSION_DENIED = 7
    RESOURCE_EXHAUSTED = 8
    FAILED_PRECONDITION = 9
    INTERNAL = 13
    UNAVAILABLE = 14
    DATA_LOSS = 15
    UNAUTHENTICATED = 16


_BY_EXCEPTION = {
    "AccessControlException": Code.PERMISSION_DENIED,
    "AuthorizationException": Code.PERMISSION_DENIED,
    "DSQuotaExceededException": Code.RESOURCE_EXHAUSTED,
    "FileAlreadyExistsException": Code.ALREADY_EXISTS,
    "FileNotFoundException": Code.NOT_FOUND,
    "HadoopIllegalArgumentException": Code.INVALID_ARGUMENT,
    "IllegalArgumentException": Code.INVALID_ARGUMENT,
    "InvalidPathException": Code.INVALID_ARGUMENT,
    "InvalidToken": Code.UNAUTHENTICATED,
    "MaxDirectoryItemsExceededException": Code.RESOURCE_EXHAUSTED,
    "NSQuotaExceededException": Code.RESOURCE_EXHAUSTED,
    "ParentNotDirectoryException": Code.FAILED_PRECONDITION,
    "PathComponentTooLongException": Code.INVALID_ARGUMENT,
    "PathIsNotEmptyDirectoryException": Code.FAILED_PRECONDITION,
    "QuotaByStorageTypeExceededException": Code.RESOURCE_EXHAUSTED,
    "SecurityException": Code.UNAUTHENTICATED,
    "SnapshotAccessControlException": Code.PERMISSION_DENIED,
    "UnsupportedOperationException": Code.FAILED_PRECONDITION,
}
_NOT_SERVING = re.compile(r"StandbyException|RetriableException|SafeModeException")
_REFUSED_RENAME = re.compile(r"rename |source .* must both be directories", re.IGNORECASE)


class Failure(Exception):
    def __init__(self, code: Code, message: str) -> None:
        # Hadoop and requests both quote URLs, and a token is part of one.
        super().__init__(re.sub(r"\b(delegation|token)=[^&\s]+", r"\1=***", message))
        self.code = code


def of_response(response: Any) -> Failure:
    answer = f"the server answered {response.status_code} {response.reason}"
    try:
        remote = response.json()["RemoteException"]
        kind = str(remote["exception"])
        message = str(remote.get("message") or kind).strip().partition("\n")[0]
    except (ValueError, LookupError, TypeError):
        # A NameNode that is starting, or a proxy before one that is down, answers in HTML.
        refused = response.status_code in (401, 403)
        return Failure(Code.UNAUTHENTICATED if refused else Code.UNAVAILABLE, answer)
    if _NOT_SERVING.search(message):  # A standby cannot check a token, and says so this way.
        return Failure(Code.UNAVAILABLE, message)
    if kind == "IOException" and _REFUSED_RENAME.match(message):
        return Failure(Code.FAILED_PRECONDITION, message)
    return Failure(_BY_EXCEPTION.get(kind, Code.UNAVAILABLE), message)


def of_transport(error: BaseException, place: str) -> Failure:
    while error.__cause__ or error.__context__:
        error = error.__cause__ or error.__context__ or error
    reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
    return Failure(Code.UNAVAILABLE, f"{place}: {reason}")
