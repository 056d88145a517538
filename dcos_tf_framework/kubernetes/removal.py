"""Takes a job out of its namespace. It needs no scheduler, and may be interrupted and repeated."""

import time
from collections.abc import Callable

from ..backends.kubernetes.api import Api
from ..backends.kubernetes.names import Manifest, Names
from ..backends.kubernetes.pod import Pod
from ..backends.kubernetes.replica_pods import let_go
from ..backends.kubernetes.slot import is_overdue
from ..backends.target import Target
from ..scheduler.home import Home
from ..spec.errors import NoSuchJob, Problem
from . import pointer, record
from .job import connect

_BESIDE_PODS = (
    "PersistentVolumeClaim",
    "Service",
    "Secret",
    "ConfigMap",
    "RoleBinding",
    "Role",
    "ServiceAccount",
)
_PATIENCE = 120
_QUIET = 5


def remove_job(name: str, target: Target, force: bool, say: Callable[[str], None]) -> str:
    """Return what to tell the user. With `force`, this machine forgets the job in any case."""
    home = Home(name)
    try:
        api, target = connect(target)
        if found := record.read(api, home.name):
            uninstall(api, found.names, say)
    except Problem as problem:
        if not force or pointer.read(home) != target:
            advice = "Repeat the uninstall later, or add --force to forget what remains"
            raise Problem(f"{problem}. {advice}") from None
        say(f"warning: {problem}")
        pointer.forget(home, target)
        return f"{home.name} is forgotten here, and may still be in {target.namespace}."
    if found is None and pointer.read(home) != target:
        raise NoSuchJob(f"there is no job named {name!r} in the namespace {target.namespace}")
    pointer.forget(home, target)
    if found is None:
        return f"{home.name} had already left the cluster."
    status = found.status or {}
    is_kept = status.get("log_dir") and not status["log_dir_is_volume"]
    kept = f" Its results stay in {status['log_dir']}" if is_kept else ""
    return f"{home.name} is uninstalled.{kept}"


def uninstall(api: Api, names: Names, say: Callable[[str], None]) -> None:
    record.mark_uninstalling(api, names)
    # In this order, nothing is made anew, and tasks keep their names through their grace.
    _remove(api, names, ["StatefulSet"], say)
    _remove(api, names, ["Pod"], say)
    _remove(api, names, list(_BESIDE_PODS), say)
    api.delete("ConfigMap", names.record)


def _remove(api: Api, names: Names, kinds: list[str], say: Callable[[str], None]) -> None:
    began, told = time.monotonic(), False
    deadline = time.time() + _PATIENCE
    while left := [(kind, found) for kind in kinds for found in _objects(api, names, kind)]:
        kinds = list(dict.fromkeys(kind for kind, _ in left))
        for kind, found in left:
            _delete(api, kind, found)
            deadline = max(deadline, (Pod(found).deadline or 0) + _PATIENCE)
        some = ", ".join(f"the {kind} {found['metadata']['name']}" for kind, found in left[:3])
        if time.time() > deadline:
            raise Problem(f"Kubernetes has not yet removed {some}")
        if not told and time.monotonic() - began > _QUIET:
            told = True
            say(f"waiting for {some} to go")
        time.sleep(0.2)


def _objects(api: Api, names: Names, kind: str) -> list[Manifest]:
    found = api.list(kind, names.selector)[0]
    return [
        each for each in found if (kind, each["metadata"]["name"]) != ("ConfigMap", names.record)
    ]


def _delete(api: Api, kind: str, found: Manifest) -> None:
    name = found["metadata"]["name"]
    if kind == "Pod":
        let_go(api, found)
        if is_overdue(Pod(found)):
            api.delete(kind, name, gracePeriodSeconds=0)
    if "deletionTimestamp" not in found["metadata"]:
        # These two have objects of their own, and stay until those are gone.
        waits = kind in ("StatefulSet", "Service")
        api.delete(kind, name, propagationPolicy="Foreground" if waits else "Background")
