"""Copies results out of a job's `log_dir`."""

import posixpath
import shutil
from pathlib import Path

from ..spec.errors import BadInput
from ..spec.findings import mask_url
from .jobs import Job


def copy(job: Job, path: str, destination: Path) -> Path:
    """Copy a file or folder as `cp -r` would, and return where it went."""
    inside = posixpath.normpath(path.lstrip("/") or ".")
    if inside.split("/")[0] == "..":
        raise BadInput(f"{path} leaves log_dir: give a path inside it")
    log_dir = job.run.log_dir
    if "://" in log_dir.path:
        raise BadInput(f"cp cannot read {mask_url(log_dir.path)}: use that storage's own client")
    return _copy_local(Path(log_dir.path), inside, destination)


def _copy_local(root: Path, inside: str, destination: Path) -> Path:
    source = root / inside
    if not source.exists():
        there = sorted(path.name for path in source.parent.glob("*"))
        shown = ", ".join(there[:10]) + (", ..." if len(there) > 10 else "")
        raise BadInput(f"log_dir has no {inside}" + (f"; beside it are {shown}" if there else ""))
    target = destination / source.name if destination.is_dir() and inside != "." else destination
    if target.resolve().is_relative_to(source.resolve()):
        raise BadInput(f"cannot copy {source} into itself")
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, target, ignore_dangling_symlinks=True, dirs_exist_ok=True)
    else:
        shutil.copy2(source, target)
    return target
