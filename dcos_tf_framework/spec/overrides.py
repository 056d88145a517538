"""`--set a.b=value`, applied to options before they are checked."""

import contextlib
from typing import Any

from . import jsontext
from .errors import BadInput
from .schema import SCHEMA, child

_FOR_TFJOBS = {
    "service": ("name", "start_timeout", "deadline", "max_restarts", "log_level"),
    "kubernetes": (
        "scheduler_image",
        "scheduler_env",
        "scheduler_disk",
        "storage_class",
        "gang_timeout",
        "linger",
        "pull_secrets",
        "tolerations",
    ),
}


def apply(options: dict[str, Any], override: str, tfjob: bool = False) -> None:
    """Set one key. A key of the `service` section may leave that prefix out."""
    path, equals, text = override.partition("=")
    keys = path.strip().split(".")
    if not equals or not all(keys):
        raise BadInput(f"--set {path}: write it as section.key=value")
    if keys[0] in SCHEMA["properties"]["service"]["properties"]:
        keys.insert(0, "service")
    if tfjob and ".".join(keys[1:]) not in _FOR_TFJOBS.get(keys[0], ()):
        allowed = [f"{section}.{key}" for section, inner in _FOR_TFJOBS.items() for key in inner]
        raise BadInput(
            f"--set {path} does not apply to a TFJob: edit the file, or set {', '.join(allowed)}"
        )

    target, schema = options, SCHEMA
    for depth, key in enumerate(keys[:-1], 1):
        schema, inner = child(schema, key), target.get(key, {})
        if schema.get("structured") and isinstance(inner, str):
            with contextlib.suppress(ValueError):
                inner = jsontext.parse(inner.strip() or "{}")
        if not isinstance(inner, dict):
            raise BadInput(f"--set {path}: {'.'.join(keys[:depth])} is not a JSON object")
        target[key] = inner
        target = inner

    value: Any = text
    if child(schema, keys[-1]).get("type") != "string":
        with contextlib.suppress(ValueError):
            value = jsontext.parse(text)
    target[keys[-1]] = value
