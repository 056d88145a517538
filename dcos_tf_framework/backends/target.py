"""Where a job runs, and how to get there. It is stored with the run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    master: str = "local"
    driver: str = "auto"
    advertise: str = ""
    role: str = ""
    secret_file: str = ""
    ca_file: str = ""
    app_id: str = ""
    """The scheduler's Marathon app, on DC/OS."""
    namespace: str = ""

    @property
    def is_kubernetes(self) -> bool:
        return self.master.startswith("k8s://")

    @property
    def is_mesos(self) -> bool:
        return self.master.startswith(("mesos://", "http://", "https://", "zk://"))

    @property
    def is_local(self) -> bool:
        return self.master == "local"
