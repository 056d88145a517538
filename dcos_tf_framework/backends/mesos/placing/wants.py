"""What goes into a placement, and what comes out."""

from dataclasses import dataclass

from ....spec.constraints import Constraint
from .offers import Offer
from .room import Need, Share


@dataclass(frozen=True)
class Want:
    task: str
    role: str
    """Tasks of one role have the same constraints, and count for each other's."""
    need: Need
    constraints: tuple[Constraint, ...] = ()
    volume: str | None = None
    """The volume that the task returns to, wherever that is offered."""
    optional: bool = False
    """It takes what room the others leave, and they do not wait for it."""


@dataclass(frozen=True)
class Slot:
    offer: Offer
    share: Share


@dataclass(frozen=True)
class Shortfall:
    want: Want
    reason: str
