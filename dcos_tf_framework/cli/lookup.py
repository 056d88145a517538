"""From a name and flags to the job that is meant. What only Kubernetes needs is imported late."""

from typing import TYPE_CHECKING

from ..backends.target import Target
from ..client.jobs import Job
from ..scheduler.home import Home
from ..spec.errors import BadInput
from . import display

if TYPE_CHECKING:
    from ..client.asking import AskedJob
    from ..kubernetes.job import ClusterJob


def cluster_of(name: str, master: str = "", namespace: str = "") -> Target | None:
    """Where on Kubernetes the job is, by the flags or else by what this machine remembers."""
    home = Home(name)
    known = None
    if home.is_on_cluster and not (master and namespace):
        from ..kubernetes import pointer

        known = pointer.read(home)
    if known is None and not (namespace or Target(master).is_kubernetes):
        return None
    target = Target(master or (known.master if known else "k8s://"), namespace=namespace)
    if not target.is_kubernetes:
        raise BadInput(f"{name} is on Kubernetes: write --master as k8s://[CONTEXT]")
    return Target(target.master, namespace=namespace or (known.namespace if known else ""))


def cluster_job(name: str, target: Target) -> "ClusterJob":
    from ..kubernetes.job import ClusterJob, connect

    return ClusterJob(connect(target)[0], name, display.note)


def job_named(
    name: str, master: str, namespace: str, url: str = "", token_file: str = "", ca_file: str = ""
) -> "Job | AskedJob":
    if url:
        from ..client.remote import RemoteJob

        return RemoteJob(name, url, token_file, ca_file)
    if target := cluster_of(name, master, namespace):
        return cluster_job(name, target)
    if master:
        raise BadInput("here --master is only for a job on Kubernetes, as k8s://[CONTEXT]")
    return Job(name)
