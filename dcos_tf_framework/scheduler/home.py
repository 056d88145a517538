"""Every path of a job on the scheduler's machine, and the lock that its scheduler holds."""

import atexit
import contextlib
import fcntl
import os
import shutil
import time
from functools import cached_property
from pathlib import Path
from typing import Any

from ..backends.base import Site
from ..backends.zookeeper import Address
from ..spec.errors import BadInput
from ..spec.findings import mask_url
from . import records
from .records import Snapshot
from .store import FileStore, Store


def jobs_folder() -> Path:
    if given := os.environ.get("DCOS_TF_HOME"):
        return Path(given).expanduser().absolute() / "jobs"
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state"
    return Path(state).absolute() / "dcos-tf" / "jobs"


class Home:
    def __init__(self, name: str, state_url: str = "") -> None:
        """`state_url` is the node in which the state is to be kept, if not where it has been."""
        self.name = name.strip("/")
        self.folder = jobs_folder() / self.name.replace("/", "+")
        self.state = self.folder / "state.db"
        self.url_file = self.folder / "url"
        self.token_file = self.folder / "token"
        self.scheduler_log = self.folder / "scheduler.log"
        self.cluster_file = self.folder / "state.k8s"
        """There if the job's state is with a scheduler on Kubernetes."""
        self._lock = self.folder / "lock"
        self._pointer = self.folder / "state.url"
        self._given_url = state_url
        self._reader: Store | None = None
        self._decoded: tuple[dict[str, Any], Snapshot | None] = {}, None

    @staticmethod
    def under(name: str, parent_url: str) -> "Home":
        """With its state in a node of its own under `parent_url`, if that is given."""
        if not parent_url:
            return Home(name)
        Address.parse(parent_url, "--state")
        return Home(name, f"{parent_url.rstrip('/')}/{Home(name).folder.name}")

    @staticmethod
    def all() -> list["Home"]:
        names = {state.parent.name for state in jobs_folder().glob("*/state.*")}
        return [Home(name.replace("+", "/")) for name in sorted(names)]

    @property
    def is_plausible(self) -> bool:
        """Whether a job could have this name, and so its paths may be looked at."""
        return self.name[:1].isalnum() and len(os.fsencode(self.name)) <= 253

    @property
    def is_on_cluster(self) -> bool:
        return self.is_plausible and self.cluster_file.exists()

    @cached_property
    def state_url(self) -> str:
        """Empty while the state is in a file."""
        known = self._pointer.read_text() if self._pointer.exists() else ""
        if self._given_url not in ("", known) and (known or self.state.exists()):
            raise BadInput(
                f"{self.name} has its state in {mask_url(known) or self.state}: "
                f"leave out --state, or run `dcos-tf uninstall {self.name}`"
            )
        return self._given_url or known

    def open_store(self) -> Store:
        if not self.state_url:
            return FileStore(self.state)
        from .zookeeper_store import ZooKeeperStore

        return ZooKeeperStore(Address.parse(self.state_url, "--state"))

    def remember_store(self) -> None:
        if self.state_url:
            write_private(self._pointer, self.state_url.encode())

    def scratch(self, run: str) -> Path:
        return self.folder / "runs" / run

    def code(self, run: str) -> Path:
        return self.scratch(run) / "code"

    def logs(self, run: str) -> Path:
        return self.scratch(run) / "logs"

    def wrapper(self, run: str) -> Path:
        return self.scratch(run) / "wrapper.pyz"

    def site(self, run: str, options: Path) -> Site:
        return Site(options, self.folder, self.scratch(run))

    def forget_runs(self, but: set[str]) -> None:
        for folder in (self.folder / "runs").iterdir():
            if folder.name not in but:
                shutil.rmtree(folder, ignore_errors=True)

    def remove(self) -> None:
        """Delete the files that are the scheduler's own, and the folder if no other is in it."""
        logs = self.folder.glob(f"{self.scheduler_log.name}*")
        for file in (self._pointer, self.url_file, self.token_file, *logs, self._lock):
            file.unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            self.folder.rmdir()

    def remove_if_unused(self) -> None:
        if not any(self.folder.glob("state.*")):
            self.remove()

    def read(self) -> Snapshot | None:
        if self.state_url:
            if self._reader is None:
                self._reader = self.open_store()
                atexit.register(self._reader.close)
            return self._decode(self._reader.load(), mask_url(self.state_url))
        with contextlib.closing(self.open_store()) as store:
            return self._decode(store.load(), str(self.state))

    def _decode(self, stored: dict[str, Any], where: str) -> Snapshot | None:
        if stored != self._decoded[0]:
            self._decoded = stored, records.decode(stored, where)
        return self._decoded[1]

    def lock(self, seconds: float = 0.5) -> int | None:
        """The descriptor that holds the lock. A reader takes it for a moment, hence the wait."""
        deadline = time.monotonic() + seconds
        while True:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            fd = os.open(self._lock, os.O_CREAT | os.O_RDWR, 0o600)
            with contextlib.suppress(BlockingIOError, FileNotFoundError):
                fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
                # An uninstall may have removed the file while it was open.
                if os.path.samestat(os.fstat(fd), self._lock.stat()):
                    return fd
            os.close(fd)
            if time.monotonic() > deadline:
                return None
            time.sleep(0.02)

    def is_locked(self) -> bool:
        try:
            with self._lock.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            pass
        return False


def write_private(path: Path, data: bytes) -> None:
    """Replace a file in one step, with one that only its owner reads."""
    aside = path.with_name(f"{path.name}.new")
    with open(os.open(aside, os.O_CREAT | os.O_WRONLY | os.O_TRUNC, 0o600), "wb") as file:
        file.write(data)
    aside.replace(path)
