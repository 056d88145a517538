"""Places a whole gang, or none of it.

Tasks are packed first-fit, the most particular role first. Where that fails, a few other orders
are tried. Each agent is passed over once for each role, so the time is about linear.
"""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence

from . import rules, shortfall
from .offers import Offer, volume_id
from .room import Room
from .rules import Census, Fields
from .wants import Shortfall, Slot, Want

Neighbours = Mapping[str, Sequence[Fields]]
"""For each role, the agents of its tasks that have a place already."""


def place(
    wants: Sequence[Want], offers: Sequence[Offer], neighbours: Neighbours
) -> dict[str, Slot] | Shortfall:
    """`offers` has one entry for each agent."""
    floor = _Floor(offers)
    around = {want.role: list(neighbours.get(want.role, ())) for want in wants}
    roles: dict[str, list[Want]] = {}
    homes = {resource_id: offer for offer in offers for resource_id in _volumes(offer)}
    for want in wants:
        if want.volume is None:
            roles.setdefault(want.role, []).append(want)
        elif (home := homes.get(want.volume)) and floor.room(home).holds(want.need.amounts):
            floor.put(want, home)
            around[want.role].append(home.fields)
        else:
            return Shortfall(want, shortfall.at_volume(want, floor.room(home) if home else None))

    order = sorted(roles.values(), key=_urgency)
    first: Shortfall | None = None
    for spread in (False, True):
        tried = list(order)
        for _ in range(len(order) or 1):
            trial = floor.trial()
            stuck = _place_roles(trial, tried, around, spread)
            if stuck is None:
                return floor.slots | trial.slots
            first = first or _explain(trial, stuck, roles[stuck.role], around)
            if tried[0] is roles[stuck.role]:
                break
            tried.remove(roles[stuck.role])
            tried.insert(0, roles[stuck.role])
    assert first is not None
    return first


def could_use(want: Want, offer: Offer) -> bool:
    """Whether the task would fit the offer if it were alone."""
    suits = bool(offer.volume(want.volume)) if want.volume else _allowed(want, offer)
    return suits and Room(offer).holds(want.need.amounts)


def reluctance(want: Want, offer: Offer) -> int:
    """0 for an agent that suits the task. Others are used only when those are full."""
    return 2 * bool(offer.maintenance) + (offer.has_gpus and not want.need.gpus)


class _Floor:
    """The agents with some tasks on them. A trial changes nothing until it is kept."""

    def __init__(self, offers: Sequence[Offer], parent: "_Floor | None" = None) -> None:
        self.offers, self._parent = offers, parent
        self.slots: dict[str, Slot] = {}
        self._rooms: dict[str, Room] = {}

    def trial(self) -> "_Floor":
        return _Floor(self.offers, self)

    def keep(self, trial: "_Floor") -> None:
        self.slots |= trial.slots
        self._rooms |= trial._rooms

    def room(self, offer: Offer) -> Room:
        if room := self._rooms.get(offer.agent):
            return room
        return self._parent.room(offer) if self._parent else Room(offer)

    def put(self, want: Want, offer: Offer) -> None:
        if offer.agent not in self._rooms:
            self._rooms[offer.agent] = self.room(offer).copy()
        self.slots[want.task] = Slot(offer, self._rooms[offer.agent].take(want.need))


def _urgency(wants: list[Want]) -> tuple[object, ...]:
    want, need = wants[0], wants[0].need
    return want.optional, -need.gpus, not need.mount, -len(want.constraints), -need.mem, -need.cpus


def _place_roles(
    floor: _Floor, order: list[list[Want]], around: Neighbours, spread: bool
) -> Want | None:
    """Return the first task that finds no room."""
    for wants in order:
        best: tuple[int, _Floor] | None = None
        for offers in _territories(wants[0], floor.offers):
            trial, census = floor.trial(), Census(wants[0].constraints, around[wants[0].role])
            left = _fill(trial, deque(wants), offers, census, spread)
            if best is None or left < best[0]:
                best = left, trial
            if not left:
                break
        left, trial = best or (len(wants), floor.trial())
        floor.keep(trial)
        if left and not wants[0].optional:
            return wants[-left]
    return None


def _territories(want: Want, offers: Sequence[Offer]) -> Iterator[list[Offer]]:
    """The sets of agents among which a role may be placed. A bare CLUSTER makes several."""
    fields = [
        constraint.field for constraint in want.constraints if rules.follows_first(constraint)
    ]
    found: dict[tuple[str, ...], list[Offer]] = {}
    for offer in sorted(offers, key=lambda offer: reluctance(want, offer)):
        if _allowed(want, offer):
            found.setdefault(tuple(offer.fields[field] for field in fields), []).append(offer)
    return iter(found.values())


def _fill(
    floor: _Floor, wants: deque[Want], offers: list[Offer], census: Census, spread: bool
) -> int:
    """Place one role's tasks, taking turns among lanes of agents. Return how many are left."""
    model, amounts = wants[0], wants[0].need.amounts
    grouped = [c.field for c in model.constraints if c.operator == "GROUP_BY"]
    levels = [reluctance(model, offer) for offer in offers]
    for level in sorted(set(levels)):
        by_key: dict[tuple[str, ...], deque[Offer]] = {}
        for offer, own in zip(offers, levels, strict=True):
            if own <= level:
                key = (*(offer.fields[field] for field in grouped), offer.agent if spread else "")
                by_key.setdefault(key, deque()).append(offer)
        lanes, passed = deque(by_key.values()), 0
        while wants and passed < len(lanes):
            offer = lanes[0][0]
            objection = census.objection(offer.fields)
            if objection and objection.operator == "GROUP_BY":
                passed += 1  # Its turn may come again. No other obstacle ever goes away.
                lanes.rotate(-1)
            elif objection or not floor.room(offer).holds(amounts):
                lanes[0].popleft()
                if not lanes[0]:
                    lanes.popleft()
            else:
                floor.put(wants.popleft(), offer)
                census.add(offer.fields)
                passed = 0
                lanes.rotate(-1)
        if not wants:
            break
    return len(wants)


def _explain(floor: _Floor, stuck: Want, role: list[Want], around: Neighbours) -> Shortfall:
    placed = [floor.slots[want.task].offer.fields for want in role if want.task in floor.slots]
    census = Census(stuck.constraints, [*around[stuck.role], *placed])
    rooms = [floor.room(offer) for offer in floor.offers]
    return Shortfall(stuck, shortfall.among(stuck, rooms, census))


def _allowed(want: Want, offer: Offer) -> bool:
    return all(rules.allows(constraint, offer.fields) for constraint in want.constraints)


def _volumes(offer: Offer) -> Iterator[str]:
    return filter(None, map(volume_id, offer.claimed))
