"""The part of pymesos's driver interface that the scheduler uses, and the choice of a driver."""

import importlib.util
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol

from ....spec.errors import BadInput
from .master import Master

if TYPE_CHECKING:
    from .callbacks import Callbacks

Message = dict[str, Any]

HEARTBEAT_SECONDS = 15


class Driver(Protocol):
    """One subscription. Nothing is acknowledged implicitly, and a call that fails raises."""

    heartbeat_seconds: float

    def start(self) -> None: ...
    def stop(self, failover: bool = False) -> None: ...
    def join(self) -> None: ...
    def acceptOffers(
        self, offer_ids: list[Message], operations: list[Message], filters: Message
    ) -> None: ...
    def declineOffer(self, offer_ids: list[Message], filters: Message) -> None: ...
    def acceptInverseOffers(self, offer_ids: list[Message], filters: Message) -> None: ...
    def declineInverseOffer(self, offer_ids: list[Message], filters: Message) -> None: ...
    def reviveOffers(self) -> None: ...
    def suppressOffers(self) -> None: ...
    def killTask(self, task_id: Message) -> None: ...
    def acknowledgeStatusUpdate(self, status: Message) -> None: ...
    def reconcileTasks(self, tasks: list[Message]) -> None: ...


Factory = Callable[["Callbacks", Message, str, Master], Driver]
"""From the scheduler, its FrameworkInfo, the leader's address and the way to authenticate."""


def choose(name: str, master: Master) -> Factory:
    """`name` is auto, pymesos or requests. Call it on the main thread, as pymesos demands."""
    obstacle = ""
    if importlib.util.find_spec("pymesos") is None:
        obstacle = "pymesos is not installed; it installs only on Python 3.10"
    elif master.scheme == "https" or master.login:
        obstacle = "pymesos has neither TLS nor tokens"
    if name == "pymesos" and obstacle:
        raise BadInput(f"--driver pymesos: {obstacle}. Use --driver requests")
    if name == "requests" or obstacle:
        from .requests_driver import RequestsDriver

        return RequestsDriver
    from .pymesos_driver import PymesosDriver

    return PymesosDriver
