"""Decides between adopting a job and a new run of it, and leaves that run in the store."""

import contextlib
import os
import secrets
import shutil
import socket
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import psutil

from ..backends import choice
from ..backends.base import LogDir
from ..backends.target import Target
from ..lifecycle import machine
from ..scheduler import records
from ..scheduler.home import Home, jobs_folder
from ..scheduler.records import Run, Snapshot
from ..scheduler.staging.stage import stage
from ..spec.errors import BadInput
from ..spec.findings import mask_url
from ..spec.job import from_options
from ..spec.options import Options
from . import cautions, removal

Say = Callable[[str], None]


@dataclass(frozen=True)
class Claim:
    home: Home
    run: Run
    lock: int


@contextlib.contextmanager
def claim(
    options: Options, target: Target, state_url: str, fresh: bool, install: bool, say: Say
) -> Iterator[Claim]:
    """Hold the job's name, with its run stored. Bad input is refused before anything changes."""
    spec = from_options(options.values)
    home, run_id = (
        Home(spec.name, state_url),
        time.strftime("%Y%m%d-%H%M%S-") + secrets.token_hex(4),
    )
    backend = choice.create(target, spec, home.site(run_id, options.folder))
    for warning in (*options.warnings, *cautions.about_options(spec), *backend.check()):
        say(f"warning: {warning}")
    log_dir = backend.log_dir()
    if fresh:
        cautions.require_movable(spec.name, log_dir, options.folder)

    before = home.read()
    if home.is_locked() and not (before and before.ended):
        raise _taken(home)
    if before and before.uninstalling:
        raise BadInput(f"{home.name} is partly uninstalled: run `dcos-tf uninstall {home.name}`")
    if before and not before.ended and choice.may_survive(before.run.target, before.run.id):
        _require_same(before.run, options, target, fresh)
        with _locked(home, before) as lock:
            say(f"adopting {home.name}, whose scheduler had ended")
            _restore_code(home, before.run, options, say)
            _adopt(home, target, install)
            yield Claim(home, replace(before.run, target=target), lock)
        return
    if before and before.backend and _moves(before.run.target, target):
        raise BadInput(
            f"{home.name} still has volumes on {mask_url(before.run.target.master)}: "
            f"keep its --master and --role, or run `dcos-tf uninstall {home.name}`"
        )

    for warning in cautions.about_storage(spec):
        say(f"warning: {warning}")
    with contextlib.ExitStack() as stack:
        with _staging_folder() as staging:
            bytes_, without = Path(staging, "code"), [jobs_folder(), *_outputs(log_dir)]
            code = stage(spec.service, options.folder, bytes_, without, say)
            if before and before.job.keeps_watchers and home.is_locked():
                removal.stop_scheduler(home, before)
            lock = stack.enter_context(_locked(home, before))
            home.scratch(run_id).mkdir(parents=True)
            bytes_.rename(home.code(run_id))
        run = Run(
            id=run_id,
            secret=secrets.token_hex(32),
            created=time.time(),
            options=options.values,
            folder=str(options.folder),
            target=target,
            code=code,
            log_dir=log_dir,
            fresh=fresh,
        )
        _begin(home, run, install)
        home.forget_runs(but={run.id, before.run.id if before else ""})
        if not fresh and (notice := _resumption(before, run)):
            say(notice)
        yield Claim(home, run, lock)


@contextlib.contextmanager
def _locked(home: Home, before: Snapshot | None) -> Iterator[int]:
    lock = home.lock(10 if before and before.ended else 0.5)
    if lock is None:
        raise _taken(home)
    try:
        now = home.read()
        if (now and now.run.id) != (before and before.run.id):
            raise _taken(home)
        home.remember_store()
        yield lock
    finally:
        os.close(lock)


def _staging_folder() -> "tempfile.TemporaryDirectory[str]":
    """Beside the homes, so that its bytes can be renamed. Those of dead commands are removed."""
    jobs_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    prefix = f".staging.{socket.gethostname()}."
    for left in jobs_folder().glob(f"{prefix}*.*"):
        owner = left.name.removeprefix(prefix).partition(".")[0]
        if owner.isdecimal() and not psutil.pid_exists(int(owner)):
            shutil.rmtree(left, ignore_errors=True)
    return tempfile.TemporaryDirectory(prefix=f"{prefix}{os.getpid()}.", dir=jobs_folder())


def _taken(home: Home) -> BadInput:
    return BadInput(
        f"{home.name} is running already: follow it with `dcos-tf logs -f {home.name}`, "
        "or start another with --set service.name=NAME"
    )


def _begin(home: Home, run: Run, install: bool) -> None:
    job = machine.begin(run.spec, run.created, install).job
    with contextlib.closing(home.open_store()) as store:
        stale = {key: None for key in store.load() if not key.startswith(records.BACKEND)}
        store.write(stale | records.encode_run(run) | records.encode_job(job, job.tasks))


def _adopt(home: Home, target: Target, install: bool) -> None:
    with contextlib.closing(home.open_store()) as store:
        snapshot = records.decode(store.load(), home.name)
        assert snapshot is not None
        run, job = replace(snapshot.run, target=target), snapshot.job
        job = replace(job, keeps_watchers=install and (job.keeps_watchers or not job.verdict))
        store.write(records.encode_run(run) | records.encode_job(job, ()))


def _require_same(run: Run, options: Options, target: Target, fresh: bool) -> None:
    """The command that crashed may be given again as it was, `--fresh` included."""
    differences = _differences(run.options, options.values)
    differences += _moves(run.target, target)
    differences += ["--fresh"] * (fresh and not run.fresh)
    if differences:
        name = run.spec.name
        raise BadInput(
            f"{name} has lost its scheduler but may still have tasks, and this run differs in "
            f"{', '.join(differences)}: run it as before to adopt it, or `dcos-tf uninstall {name}`"
        )


def _moves(old: Target, new: Target) -> list[str]:
    return ["--master"] * (old.master != new.master) + ["--role"] * (old.role != new.role)


def _restore_code(home: Home, run: Run, options: Options, say: Say) -> None:
    """A scheduler on another host fetches the job again, and must get the same bytes."""
    code = home.code(run.id)
    if not code.exists():
        code.parent.mkdir(parents=True, exist_ok=True)
        pinned, aside = (
            {**run.spec.service, "job_sha256": run.code.sha256},
            code.with_suffix(".new"),
        )
        stage(pinned, options.folder, aside, [jobs_folder(), *_outputs(run.log_dir)], say)
        aside.rename(code)


def _outputs(log_dir: LogDir) -> list[Path]:
    path = Path(log_dir.path)
    return [path, *path.parent.glob(f"{path.name}.previous-*")] if path.is_absolute() else []


def _resumption(before: Snapshot | None, run: Run) -> str:
    if not before or before.run.log_dir != run.log_dir:
        return ""
    changed = _differences(before.run.options, run.options)
    code = "the same" if before.run.code.sha256 == run.code.sha256 else "changed"
    options = f"changed ({', '.join(changed)})" if changed else "the same"
    return (
        f"resuming in the log_dir of the last run: the code is {code}, the options are {options}. "
        "--fresh starts anew"
    )


def _differences(old: Any, new: Any, path: str = "") -> list[str]:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return [] if old == new else [path[1:]]
    keys = dict.fromkeys([*old, *new])
    return [found for k in keys for found in _differences(old.get(k), new.get(k), f"{path}.{k}")]
