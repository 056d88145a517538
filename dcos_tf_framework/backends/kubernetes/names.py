"""What a job's objects are called, and the labels by which they are found."""

import hashlib
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

Manifest = dict[str, Any]

JOB_LABEL = "dcos-tf/job"
PART_LABEL = "dcos-tf/part"
ROLE_LABEL = "dcos-tf/role"
TASK_LABEL = "dcos-tf/task"
LAUNCH_NOTE = "dcos-tf/launch"
RBAC = "rbac.authorization.k8s.io"
SCHEDULER_PORT = 8080
TENSORBOARD_PORT = 6006

_MAX_BASE = 42
"""A StatefulSet's name may have 52 characters, and the scheduler's adds 10."""
_GROUPS = {
    "StatefulSet": "apps/v1",
    "Role": f"{RBAC}/v1",
    "RoleBinding": f"{RBAC}/v1",
}


def api_version(kind: str) -> str:
    return _GROUPS.get(kind, "v1")


def literal(text: str) -> str:
    """Kubernetes would expand `$(NAME)` in a command or a variable."""
    return text.replace("$", "$$")


@dataclass(frozen=True)
class Names:
    job: str
    namespace: str
    owner: str = ""
    """The uid of the job's record, with which all its objects go."""

    @cached_property
    def base(self) -> str:
        """The job's name where it can be, else a likeness with a checksum after `--`."""
        job = self.job
        # The worker of `a-gpu` would be named as the GPU worker of `a`.
        plain = re.fullmatch(r"[a-z][a-z0-9]*(-[a-z0-9]+)*", job) and not job.endswith("-gpu")
        if plain and len(job) <= _MAX_BASE:
            return job
        digest = hashlib.sha256(job.encode(errors="replace")).hexdigest()[:10]
        words = "-".join(re.findall("[a-z0-9]+", job.lower()))
        likeness = words if words[:1].isalpha() else f"job-{words}"
        return f"{likeness[: _MAX_BASE - 12].rstrip('-')}--{digest}"

    def of(self, part: str) -> str:
        return f"{self.base}-{part}"

    @property
    def record(self) -> str:
        return self.of("dcos-tf")

    @property
    def service(self) -> str:
        return self.of("tasks")

    @property
    def scheduler(self) -> str:
        return self.of("scheduler")

    @property
    def scheduler_pod(self) -> str:
        return f"{self.scheduler}-0"

    @property
    def selector(self) -> str:
        return f"{JOB_LABEL}={self.base}"

    def host(self, hostname: str) -> str:
        """Without `.svc`, a name that is not there yet might be found on the internet."""
        return f"{hostname}.{self.service}.{self.namespace}.svc"

    def manifest(self, kind: str, name: str, **content: Any) -> Manifest:
        metadata: Manifest = {
            "name": name,
            "namespace": self.namespace,
            "labels": {"app.kubernetes.io/managed-by": "dcos-tf", JOB_LABEL: self.base},
        }
        if self.owner:
            owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": self.record}
            metadata["ownerReferences"] = [owner | {"uid": self.owner}]
        return {"apiVersion": api_version(kind), "kind": kind, "metadata": metadata, **content}

    def claim(self, name: str, megabytes: int, storage_class: str) -> Manifest:
        spec: Manifest = {
            "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": {"storage": f"{megabytes}Mi"}},
        }
        if storage_class:
            spec["storageClassName"] = storage_class
        return self.manifest("PersistentVolumeClaim", name, spec=spec)

    def headless(self, name: str, selector: dict[str, str], ports: list[Manifest]) -> Manifest:
        spec = {"clusterIP": "None", "publishNotReadyAddresses": True, "selector": selector}
        return self.manifest("Service", name, spec=spec | ({"ports": ports} if ports else {}))

    def port_forward(self, master: str) -> list[str]:
        """The command that brings TensorBoard to localhost."""
        context = master.removeprefix("k8s://")
        where = [*(["--context", context] if context else []), "--namespace", self.namespace]
        service = f"service/{self.of('tensorboard')}"
        return ["kubectl", *where, "port-forward", service, str(TENSORBOARD_PORT)]
