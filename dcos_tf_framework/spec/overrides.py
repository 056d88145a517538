"""`--set a.b=value`, applied to options before they are checked."""

import contextlib
from typing import Any

from . import jsontext
from .errors import BadInput
from .schema import SCHEMA, child


def apply(options: dict[str, Any], override: str) -> None:
    """Set one key. A key of the `service` section may leave that prefix out."""
    path, equals, text = override.partition("=")
    keys = path.strip().split(".")
    if not equals or not all(keys):
        raise BadInput(f"--set {path}: write it as section.key=value")
    if keys[0] in SCHEMA["properties"]["service"]["properties"]:
        keys.insert(0, "service")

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
