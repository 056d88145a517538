"""Every path of a job on the scheduler's machine, and the lock that its scheduler holds."""

import contextlib
import fcntl
import os
import shutil
import time
from pathlib import Path

from ..backends.base import Site
from . import records
from .records import Snapshot
from .store import FileStore


def jobs_folder() -> Path:
    if given := os.environ.get("DCOS_TF_HOME"):
        return Path(given).expanduser().absolute() / "jobs"
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state"
    return Path(state).absolute() / "dcos-tf" / "jobs"


class Home:
    def __init__(self, name: str) -> None:
        self.name = name.strip("/")
        self.folder = jobs_folder() / self.name.replace("/", "+")
        self.state = self.folder / "state.db"
        self.url_file = self.folder / "url"
        self.token_file = self.folder / "token"
        self.scheduler_log = self.folder / "scheduler.log"
        self._lock = self.folder / "lock"

    @staticmethod
    def all() -> list["Home"]:
        states = sorted(jobs_folder().glob("*/state.db"))
        return [Home(state.parent.name.replace("+", "/")) for state in states]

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

    def read(self) -> Snapshot | None:
        with contextlib.closing(FileStore(self.state)) as store:
            return records.decode(store.load(), str(self.state))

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
