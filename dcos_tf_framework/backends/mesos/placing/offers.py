"""An agent's offers, sorted by what this job may use them for."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

Message = dict[str, Any]

MOUNT = "mount"
_KINDS = ("cpus", "mem", "gpus", "ports", "disk", MOUNT)


@dataclass(frozen=True, slots=True)
class Offer:
    ids: tuple[str, ...]
    agent: str
    hostname: str
    fields: Mapping[str, str]
    """What constraints can ask about."""
    free: Mapping[str, list[Message]]
    """Resources as they came, by kind. Reserved ones come first, as nobody else can use them."""
    claimed: tuple[Message, ...]
    """Volumes and labelled reservations. Jobs that share a role are offered each other's."""
    maintenance: tuple[float, float] | None

    def volume(self, id: str) -> Message | None:
        return next((r for r in self.claimed if volume_id(r) == id), None)

    def __add__(self, other: "Offer") -> "Offer":
        free = {kind: self.free[kind] + other.free[kind] for kind in _KINDS}
        return replace(
            other, ids=self.ids + other.ids, free=free, claimed=self.claimed + other.claimed
        )


def parse(message: Message) -> Offer:
    free: dict[str, list[Message]] = {kind: [] for kind in _KINDS}
    claimed = []
    for resource in message.get("resources", ()):
        kind, reservations = resource["name"], resource.get("reservations")
        if disk := resource.get("disk"):
            kind = {None: "disk", "MOUNT": MOUNT}.get(disk.get("source", {}).get("type"))
        if (disk and "persistence" in disk) or (reservations and labels_of(resource)):
            claimed.append(resource)
        elif kind in free and "provider_id" not in resource:
            free[kind].insert(0 if reservations else len(free[kind]), resource)
    return Offer(
        ids=(message["id"]["value"],),
        agent=message["agent_id"]["value"],
        hostname=message["hostname"],
        fields=_fields(message),
        free=free,
        claimed=tuple(claimed),
        maintenance=window_of(message),
    )


def volume_id(resource: Message) -> str | None:
    found: str | None = resource.get("disk", {}).get("persistence", {}).get("id")
    return found


def labels_of(resource: Message) -> dict[str, str]:
    """Those of the resource's innermost reservation."""
    reservation = (resource.get("reservations") or [{}])[-1]
    labels = reservation.get("labels", {}).get("labels", ())
    return {label["key"]: label.get("value", "") for label in labels}


def window_of(message: Message) -> tuple[float, float] | None:
    """The start and end of an agent's maintenance, in Unix time."""
    if not (window := message.get("unavailability")):
        return None
    start = int(window["start"]["nanoseconds"]) / 1e9
    length = int(window["duration"]["nanoseconds"]) / 1e9 if "duration" in window else float("inf")
    return start, start + length


def number_text(number: float) -> str:
    return f"{number:.3f}".rstrip("0").rstrip(".")


def _fields(message: Message) -> dict[str, str]:
    fields = {attribute["name"]: _text(attribute) for attribute in message.get("attributes", ())}
    fields["hostname"] = fields["@hostname"] = message["hostname"]
    for name, domain in message.get("domain", {}).get("fault_domain", {}).items():
        fields[f"@{name}"] = domain["name"]
    return fields


def _text(attribute: Message) -> str:
    match attribute["type"]:
        case "SCALAR":
            return number_text(attribute["scalar"]["value"])
        case "RANGES":
            ranges = attribute["ranges"].get("range", ())
            return "[" + ",".join(f"{r['begin']}-{r['end']}" for r in ranges) + "]"
        case "SET":
            return "{" + ",".join(sorted(attribute["set"].get("item", ()))) + "}"
    return str(attribute["text"]["value"])
