"""From `--master` to a backend. Each is imported only when it is used."""

from dataclasses import dataclass

from ..spec.errors import BadInput
from ..spec.findings import mask_url
from ..spec.job import JobSpec
from .base import Backend, Site


@dataclass(frozen=True)
class Target:
    """Where a job runs, and how to get there. It is stored with the run, so it holds no secret."""

    master: str = "local"


def create(target: Target, spec: JobSpec, site: Site) -> Backend:
    if target.master == "local":
        from .local.backend import LocalBackend

        return LocalBackend(spec, site)
    raise BadInput(f"--master {mask_url(target.master)}: use local")
