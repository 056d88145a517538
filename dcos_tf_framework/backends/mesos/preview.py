"""What a first run would send to Mesos: the code that launches it, given an offer that fits."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn, cast

from ...lifecycle.events import Event
from ...spec.findings import MASK
from ...spec.job import JobSpec
from ..base import Plan, Site
from ..target import Target
from .backend import MesosBackend
from .link.driver import Message
from .placing import offers
from .placing.room import Need, Room
from .placing.wants import Slot
from .running import Running

_PORT = "<offered port>"


def render(spec: JobSpec, target: Target, folder: Path) -> tuple[str, list[str]]:
    """Return the JSON and the run's warnings. What is not known yet is written <like this>."""
    backend = _Offline(replace(target, driver="requests"), spec, Site(folder, folder, folder))
    warnings = backend.check()
    return json.dumps(backend.messages(), indent=2), warnings


class _Offline(MesosBackend):
    def api_address(self) -> tuple[str, str, int]:
        return "", "", 0

    def _require_master(self) -> None:
        pass

    def messages(self) -> Message:
        host, _, port = self._target.advertise.partition(":")
        nowhere = _Nowhere()
        plan = Plan(
            run="<run id>",
            wrapper=Path(),
            url=f"http://{host or '<scheduler host>'}:{port or '<scheduler port>'}",
            url_file=Path(),
            token=lambda *_: MASK,
            job=nowhere.job,
            output=nowhere,
            fresh=False,
        )
        return _Rehearsal(self._cluster, nowhere, plan, self._secrets()).messages()


class _Rehearsal(Running):
    def messages(self) -> Message:
        info = self.cluster.framework_info("<framework id>", self.lasting, self.any_region)
        steps, tasks = [], []
        for name in self._spec.tasks:
            self._launching.launch({name: self._slot(self._launching.want(name).need)}, {name: 1})
            text = json.dumps(self._accepted)
            if volume := self._volumes.of_task.get(name):
                text = text.replace(volume.id, f"<volume id of {name}>")
            *before, launch = json.loads(text)
            steps += before
            tasks += launch["launch"]["task_infos"]
        for task in tasks:
            for variable in task["command"]["environment"]["variables"]:
                if "value" in variable["secret"]:
                    variable["secret"]["value"]["data"] = MASK
        return {"framework_info": info, "volume_operations": steps, "task_infos": tasks}

    def accept(self, ids: Iterable[str], operations: list[Message]) -> None:
        self._accepted = operations

    def _slot(self, need: Need) -> Slot:
        def resource(name: str, kind: str, value: Message) -> Message:
            role = {"role": self.cluster.role}
            return {"name": name, "type": kind.upper(), kind: value, "allocation_info": role}

        amounts = {name: getattr(need, name) for name in ("cpus", "mem", "gpus", "disk")}
        free = {name: resource(name, "scalar", {"value": n}) for name, n in amounts.items() if n}
        if need.mount:
            free["disk"]["disk"] = {"source": {"type": "MOUNT", "mount": {"root": "<its root>"}}}
        message = {"id": {"value": ""}, "agent_id": {"value": "<agent id>"}}
        offer = offers.parse(message | {"hostname": "<agent host>", "resources": free.values()})
        share = Room(offer).take(replace(need, port=None))
        if need.mount and share.disk:
            share = replace(share, disk=share.disk | {"scalar": {"value": "<the whole disk>"}})
        if need.port is not None:
            ports = resource("ports", "ranges", {"range": [{"begin": _PORT, "end": _PORT}]})
            share = replace(share, resources=(*share.resources, ports), port=cast(int, _PORT))
        return Slot(offer, share)


class _Nowhere:
    """A scheduler that has stored nothing, and does nothing."""

    def records(self) -> Mapping[str, Any]:
        return {}

    def read(self, task: str, attempt: int) -> Iterator[tuple[float, str]]:
        return iter(())

    def job(self) -> NoReturn:
        raise NotImplementedError

    def append(self, task: str, attempt: int, lines: str) -> None: ...
    def emit(self, event: Event) -> None: ...
    def say(self, text: str) -> None: ...
    def put(self, key: str, value: Any) -> None: ...
    def call(self, function: Callable[[], None]) -> None: ...
    def call_later(self, seconds: float, function: Callable[[], None]) -> None: ...
    def after_store(self, function: Callable[[], None]) -> None: ...
