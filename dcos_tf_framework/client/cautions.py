"""What a user should hear before a run starts, whatever its backend."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from ..backends.base import LogDir
from ..scheduler.home import Home, jobs_folder
from ..spec.errors import BadInput, Problem
from ..spec.findings import mask_url
from ..spec.job import JobSpec


def about_options(spec: JobSpec) -> Iterator[str]:
    service = spec.service
    used = {
        "stall_timeout": service["stall_timeout"],
        "hdfs": any(service["hdfs"].values()),
        "gcs_key": service["gcs_key"],
        "use_gcs_key_secret": service["use_gcs_key_secret"],
        "security.kerberos": service["security"]["kerberos"]["enabled"],
        "service_account_secret": service["service_account_secret"],
    }
    yield from (f"service.{key} has no effect in this release" for key in used if used[key])
    if service["env"].get("CUDA_VISIBLE_DEVICES"):
        yield "service.env.CUDA_VISIBLE_DEVICES is replaced in each task: use gpu_worker for GPUs"
    if "$" in spec.shared_filesystem:
        yield "service.shared_filesystem has a $, and variables in it are not expanded"


def about_log_dir(name: str, log_dir: LogDir, fresh: bool) -> Iterator[str]:
    for home in () if log_dir.volume else Home.all():
        other = None
        if home.name != name and not home.state_url:
            with contextlib.suppress(Problem):
                other = home.read()
        if other and other.run.log_dir == log_dir:
            whose = f"{mask_url(log_dir.path)} is also the log_dir of {home.name}"
            fix = "put {name} in service.shared_filesystem"
            if fresh and not other.ended and home.is_locked():
                raise BadInput(f"--fresh would move it from under a live job: {whose}; {fix}")
            yield f"{whose}; unless that is meant, {fix}"


def require_movable(log_dir: LogDir, options_folder: Path) -> None:
    if "://" in log_dir.path:
        raise BadInput(f"--fresh cannot move {mask_url(log_dir.path)}: use a new path instead")
    for kept in () if log_dir.volume else (options_folder, Path.cwd(), Path.home(), jobs_folder()):
        if kept.resolve().is_relative_to(Path(log_dir.path).resolve()):
            raise BadInput(
                f"--fresh would move {kept} aside: give the job a folder of its own in "
                "service.shared_filesystem"
            )
