"""Errors and warnings about options, each worded with its key, its value and the fix."""

import difflib
import json
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .schema import SCHEMA, Schema, child, walk

if TYPE_CHECKING:
    from jsonschema import ValidationError

Key = Sequence[str | int]

MASK = "********"
_TYPES = {
    "string": "text in double quotes",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "object": 'an object, as in {"key": "value"}',
    "array": 'a list, as in ["a", "b"]',
}


def mask_url(url: str) -> str:
    """Hide the parts of a URL that may be credentials: its user part and its query."""
    url = re.sub(r"(?<=://)[^/?#\s]*@", MASK + "@", url)
    return re.sub(r"(://[^?\s]*\?)\S+", r"\1" + MASK, url)


def masked(value: Any, schema: Schema = SCHEMA) -> Any:
    """A copy of an options value that is safe to show."""
    if schema.get("secret") and value:
        return MASK
    if isinstance(value, dict):
        return {key: masked(inner, child(schema, key)) for key, inner in value.items()}
    if isinstance(value, list):
        return [masked(inner, child(schema, 0)) for inner in value]
    return mask_url(value) if isinstance(value, str) else value


def dotted(key: Key) -> str:
    parts = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in key)
    return "".join(parts).removeprefix(".") or "the file"


def wrong_value(key: Key, value: Any, fix: str) -> str:
    schema = SCHEMA
    for part in key:
        schema = child(schema, part)
    shown = json.dumps(masked(value, schema), ensure_ascii=False)
    if len(shown) > 80:
        shown = shown[:77] + "..."
    return f"{dotted(key)} is {shown}: {fix}"


def schema_error(error: "ValidationError") -> str:
    limit: Any = error.validator_value
    schema: Any = error.schema
    match str(error.validator):
        case "type":
            fix = f"use {_TYPES[limit]}"
        case "enum":
            fix = f"use one of {', '.join(limit)}"
        case "minimum":
            fix = f"use at least {limit}"
        case "maximum":
            fix = f"use at most {limit}"
        case "minLength":
            fix = "it must not be empty"
        case "maxLength":
            fix = f"use at most {limit} characters"
        case "pattern":
            fix = f"use {schema['expected']}"
        case _:
            fix = error.message
    return wrong_value(list(error.absolute_path), error.instance, fix)


def unknown_key(key: Key, siblings: Sequence[str]) -> str:
    """Name the nearest key: the same word at another level, or else the closest spelling."""
    word, parent = str(key[-1]), list(key[:-1])
    known = walk()
    close = difflib.get_close_matches(word.lower(), siblings, n=1, cutoff=0.75)
    moved = [path for path in known if f".{path}".endswith(f".{word}")]
    if close and len(moved) != 1:
        nearest = dotted([*parent, close[0]])
    else:
        nearest = difflib.get_close_matches(dotted(key), moved or list(known), n=1, cutoff=0)[0]
    return f"{dotted(key)} is not an option; the nearest is {nearest}"
