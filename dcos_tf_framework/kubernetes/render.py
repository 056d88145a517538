"""A job's objects as YAML, made by the very functions that submit them."""

import base64
import contextlib
from dataclasses import replace
from pathlib import Path

import yaml

from ..backends import choice
from ..backends.base import Site
from ..backends.kubernetes import api
from ..backends.kubernetes.names import Manifest, Names
from ..backends.kubernetes.replica_pods import ReplicaPods
from ..backends.kubernetes.wrapper_pods import WrapperPods
from ..backends.target import Target
from ..spec.errors import BadInput
from ..spec.findings import MASK, masked
from ..spec.job import from_options
from ..spec.options import Options
from . import objects, record
from .objects import SchedulerObjects
from .submission import namespace_of

RUN, OWNER, REVISION = "RUN-ID", "RECORD-UID", "REVISION"


def render(options: Options, target: Target) -> str:
    spec = from_options(options.values)
    namespace = namespace_of(spec, target)
    if not namespace:
        namespace = "default"
        with contextlib.suppress(BadInput):
            namespace = api.configuration(target.master)[0].namespace
    choice.create(replace(target, namespace=namespace), spec, Site(Path(), Path(), Path())).check()
    names = Names(spec.name, namespace, OWNER)
    scheduler = SchedulerObjects(spec, names, "", objects.launcher_secrets(spec))
    first = [record.manifest(names), objects.token_secret(names, ""), scheduler.code]
    first += [scheduler.claim, *scheduler.replaceable()]
    first[-1]["spec"]["template"]["metadata"]["annotations"][objects.REVISION_NOTE] = REVISION

    wrappers = WrapperPods(spec, names, scheduler.code["metadata"]["name"], RUN)
    replicas = ReplicaPods(spec, names, RUN)
    later = [
        manifest
        for task in spec.tasks
        for manifest in (
            replicas.for_task(task, 1, 1) if spec.tfjob else wrappers.for_task(task, 1, "")
        )
    ]
    return (
        f"# {RUN}, {OWNER} and {REVISION} stand for what only a run has.\n"
        f"# What the command submits:\n{_dump(first)}"
        f"# What the scheduler then submits, for each task:\n{_dump(later)}"
    )


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def _dump(manifests: list[Manifest]) -> str:
    shown = map(_shown, manifests)
    return yaml.dump_all(shown, Dumper=_Dumper, explicit_start=True, sort_keys=False, width=200)


def _shown(manifest: Manifest) -> Manifest:
    shown = dict(masked(manifest))
    for field in ("data", "stringData") if manifest["kind"] == "Secret" else ():
        if field in shown:
            shown[field] = dict.fromkeys(shown[field], MASK)
    if files := manifest.get("binaryData"):
        sizes = {name: len(base64.b64decode(content)) for name, content in files.items()}
        shown["binaryData"] = {name: f"({size:,} bytes)" for name, size in sizes.items()}
    return shown
