"""What this machine remembers of a job on Kubernetes: where it is, and no more."""

import json

from ..backends.target import Target
from ..scheduler.home import Home, write_private
from ..spec.errors import Problem

VERSION = 1


def write(home: Home, target: Target) -> None:
    where = {"version": VERSION, "master": target.master, "namespace": target.namespace}
    home.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_private(home.cluster_file, json.dumps(where).encode())


def read(home: Home) -> Target | None:
    if not home.is_on_cluster:
        return None
    try:
        where = json.loads(home.cluster_file.read_bytes())
        if where["version"] > VERSION:
            known = f"this dcos-tf reads up to {VERSION}: upgrade dcos-tf"
            raise Problem(f"{home.cluster_file} has format {where['version']}, and {known}")
        return Target(str(where["master"]), namespace=str(where["namespace"]))
    except (ValueError, KeyError, TypeError):
        raise Problem(
            f"{home.cluster_file} is damaged: delete it, and give --master and --namespace"
        ) from None


def forget(home: Home, target: Target) -> None:
    """What earlier local runs of the name have left stays."""
    if read(home) == target:
        home.cluster_file.unlink(missing_ok=True)
        home.remove_if_unused()
