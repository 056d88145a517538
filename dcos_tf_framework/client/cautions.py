"""What a user should hear before a run starts, whatever its backend."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from ..backends.base import LogDir
from ..scheduler.home import Home, jobs_folder
from ..scheduler.storage.remote import remotes_for_tasks
from ..spec.errors import BadInput, Problem
from ..spec.findings import mask_url
from ..spec.job import JobSpec


def about_options(spec: JobSpec) -> Iterator[str]:
    service = spec.service
    if service["env"].get("CUDA_VISIBLE_DEVICES"):
        yield "service.env.CUDA_VISIBLE_DEVICES is replaced in each task: use gpu_worker for GPUs"
    if "$" in spec.shared_filesystem:
        yield "service.shared_filesystem has a $, and variables in it are not expanded"


def about_storage(spec: JobSpec) -> Iterator[str]:
    for remote in remotes_for_tasks(spec).values():
        yield from remote.check()


def require_movable(name: str, log_dir: LogDir, options_folder: Path) -> None:
    for home in () if log_dir.volume else Home.all():
        other = None
        if home.name != name and home.is_locked():
            with contextlib.suppress(Problem):
                other = home.read()
        if other and not other.ended and _is_within(other.run.log_dir.path, log_dir.path):
            raise BadInput(
                f"--fresh would move {mask_url(log_dir.path)} from under a live job, {home.name}: "
                "put {name} in service.shared_filesystem"
            )
    for kept in () if log_dir.volume else (options_folder, Path.cwd(), Path.home(), jobs_folder()):
        if kept.resolve().is_relative_to(Path(log_dir.path).resolve()):
            raise BadInput(
                f"--fresh would move {kept} aside: give the job a folder of its own in "
                "service.shared_filesystem"
            )


def _is_within(inner: str, outer: str) -> bool:
    return f"{inner.rstrip('/')}/".startswith(f"{outer.rstrip('/')}/")
