"""The ConfigMap that stands for a job. It owns the job's other objects, and has its last status.

That status is what commands show while the scheduler is stopped or away.
"""

import base64
import json
import zlib
from dataclasses import dataclass
from typing import Any

from ..backends.kubernetes.api import Api
from ..backends.kubernetes.names import JOB_LABEL, PART_LABEL, Manifest, Names
from ..spec.errors import BadInput, Problem

VERSION = 1
"""Of the record, and of the names and labels of the job's objects."""
_PART = "record"


@dataclass(frozen=True)
class Record:
    names: Names
    status: dict[str, Any] | None
    uninstalling: bool


def manifest(names: Names) -> Manifest:
    record = names.manifest("ConfigMap", names.record)
    record["metadata"].pop("ownerReferences", None)
    record["metadata"]["labels"][PART_LABEL] = _PART
    return record | {"data": {"version": str(VERSION), "job": names.job}}


def read(api: Api, job: str) -> Record | None:
    found = api.get("ConfigMap", Names(job, api.namespace).record)
    return decode(found) if found and JOB_LABEL in found["metadata"].get("labels", {}) else None


def jobs_in(api: Api) -> list[str]:
    found = api.list("ConfigMap", f"{PART_LABEL}={_PART}")[0]
    return sorted(each["data"]["job"] for each in found if "job" in each.get("data", {}))


def decode(found: Manifest) -> Record:
    metadata, data = found["metadata"], found.get("data", {})
    where = f"the ConfigMap {metadata['name']} in {metadata['namespace']}"
    try:
        if (version := int(data["version"])) > VERSION:
            known = f"this dcos-tf reads up to {VERSION}"
            raise BadInput(f"{where} has format {version}, and {known}: upgrade dcos-tf")
        packed = found.get("binaryData", {}).get("status")
        status = packed and json.loads(zlib.decompress(base64.b64decode(packed)))
        names = Names(data["job"], metadata["namespace"], metadata["uid"])
    except (KeyError, ValueError, zlib.error) as error:
        raise Problem(f"{where} is damaged ({error!r}). It was left as it is") from None
    return Record(names, status, "uninstalling" in data or "deletionTimestamp" in metadata)


def keep_status(api: Api, names: Names, status: dict[str, Any]) -> None:
    packed = base64.b64encode(zlib.compress(json.dumps(status).encode())).decode()
    api.patch("ConfigMap", names.record, {"binaryData": {"status": packed}})


def mark_uninstalling(api: Api, names: Names) -> None:
    api.patch("ConfigMap", names.record, {"data": {"uninstalling": "true"}})
