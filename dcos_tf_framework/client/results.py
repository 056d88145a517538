"""Copies results out of a job's `log_dir`."""

import posixpath
import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from ..scheduler.disk import needing_room
from ..scheduler.storage.remote import remote_for
from ..spec.errors import BadInput
from ..spec.findings import mask_url
from .stored import StoredJob


def copy(job: StoredJob, path: str, destination: Path, task: str | None = None) -> Path:
    """Copy a file or folder as `cp -r` would, and return where it went."""
    inside, log_dir = _inside(path), job.run.log_dir
    if log_dir.private or (task and not job.run.target.is_local):
        from . import volumes

        fetch = partial(volumes.fetch, job)
        return copy_by(fetch, task or job.run.spec.leader, path, destination, job.home.folder)
    if "://" in log_dir.path:
        return _copy_remote(job, inside, destination)
    if not job.run.target.is_local and not Path(log_dir.path).exists():
        raise BadInput(f"{log_dir.path} is on the agents, and is not mounted on this machine")
    return _copy_local(Path(log_dir.path), inside, destination)


def _inside(path: str) -> str:
    inside = posixpath.normpath(path.lstrip("/") or ".")
    if inside.split("/")[0] == "..":
        raise BadInput(f"{path} leaves log_dir: give a path inside it")
    return inside


def copy_by(
    fetch: Callable[[str, str, Path], Path],
    task: str,
    path: str,
    destination: Path,
    room: Path | None = None,
) -> Path:
    """`fetch` brings a path of a task's `log_dir` into a new folder in `room`."""
    inside = _inside(path)
    with tempfile.TemporaryDirectory(dir=room) as scratch:
        fetched = fetch(task, inside, Path(scratch))
        if not fetched.exists():
            raise BadInput(f"log_dir has no {inside} on the volume of {task}")
        return _put(fetched, posixpath.basename(inside), destination)


def _copy_remote(job: StoredJob, inside: str, destination: Path) -> Path:
    root = job.run.log_dir.path.rstrip("/")
    remote = remote_for(job.run.spec.service, root)
    if remote is None:
        raise BadInput(f"cp cannot read {mask_url(root)}: use that storage's own client")
    with tempfile.TemporaryDirectory(dir=job.home.folder) as scratch:
        fetched = Path(scratch, "copy")
        if not remote.copy(root if inside == "." else f"{root}/{inside}", fetched):
            raise BadInput(f"log_dir has no {inside}")
        return _put(fetched, posixpath.basename(inside), destination)


def _copy_local(root: Path, inside: str, destination: Path) -> Path:
    source = root / inside
    if not source.exists():
        there = sorted(path.name for path in source.parent.glob("*"))
        shown = ", ".join(there[:10]) + (", ..." if len(there) > 10 else "")
        raise BadInput(f"log_dir has no {inside}" + (f"; beside it are {shown}" if there else ""))
    return _put(source, posixpath.basename(inside), destination)


def _put(source: Path, name: str, destination: Path) -> Path:
    target = destination / name if destination.is_dir() else destination
    if target.resolve().is_relative_to(source.resolve()):
        raise BadInput(f"cannot copy {source} into itself")
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(
            source,
            target,
            copy_function=_put_file,
            ignore_dangling_symlinks=True,
            dirs_exist_ok=True,
        )
    else:
        _put_file(source, target)
    return target


def _put_file(source: str | Path, target: str | Path) -> None:
    """A file that is there stays as it is until its successor is whole."""
    if Path(target).exists() and not Path(target).is_file():
        shutil.copyfile(source, target)  # Such as /dev/null.
        return
    real = Path(target).resolve()
    with (
        needing_room(real.parent, f"for {real.name}"),
        tempfile.TemporaryDirectory(prefix=".dcos-tf-", dir=real.parent) as aside,
    ):
        Path(shutil.copy2(source, aside)).replace(real)
