"""Points a `checkpoint` file away from a checkpoint that could not be restored."""

from __future__ import annotations

import codecs
import contextlib
import os
import posixpath
import re
from typing import Iterator

from . import aside, checkpoint_index
from .files import Files

MAX_DEPTH = 2
MAX_FOLDERS = 50
_NEWEST, _ALL = b"model_checkpoint_path", b"all_model_checkpoint_paths"
_TIMES = b"all_model_checkpoint_timestamps"
_NO_FOLDER = re.compile(
    r"^\.|^events\.out|\.(index|meta|pb|pbtxt|h5|keras)$|\.data-\d+-of-|_temp(_\w{32})?$"
)


def mend(files: Files, log_dir: str) -> Iterator[str]:
    """Yield a sentence for each damaged one in `log_dir`, or a little way below it."""
    waiting, looked_at = [(log_dir, 0)], 0
    while waiting and looked_at < MAX_FOLDERS:
        folder, depth = waiting.pop(0)
        looked_at += 1
        names = []
        # A folder may be someone else's, as `lost+found` is.
        with contextlib.suppress(*files.refusals):
            names = sorted(files.children(folder)) if files.is_folder(folder) else []
            if "checkpoint" in names and not files.is_folder(f"{folder}/checkpoint"):
                yield from _mend(files, folder, names)
        if depth < MAX_DEPTH:
            waiting += [(f"{folder}/{n}", depth + 1) for n in names if not _NO_FOLDER.search(n)]


def _mend(files: Files, folder: str, names: list[str]) -> Iterator[str]:
    pointer = f"{folder}/checkpoint"
    text = files.read(pointer)
    fields: dict[bytes, list[bytes]] = {_NEWEST: [], _ALL: [], _TIMES: []}
    for key, value in re.findall(rb"^(\w+): *(.*?)\r?$", text, re.MULTILINE):
        fields.setdefault(key, []).append(value)
    newest = fields[_NEWEST][0] if fields[_NEWEST] else b""
    listed = fields[_ALL][: fields[_ALL].index(newest)] if newest in fields[_ALL] else fields[_ALL]
    unlisted = _numbered_before(newest, names)
    if newest:
        damage = _damage(files, _prefix(folder, newest))
        problem = f"the checkpoint {_prefix(folder, newest)} cannot be restored: {damage}"
    else:
        damage = problem = f"{pointer} names no checkpoint" * bool(listed or unlisted)
    if not damage:
        return

    older = (
        path for path in [*listed[::-1], *unlisted] if not _damage(files, _prefix(folder, path))
    )
    whole = next(older, None)
    if whole is None:
        yield f"{problem}, and there is no whole one before it"
        return
    count = listed.index(whole) + 1 if whole in listed else 0
    fields.update(
        {_NEWEST: [whole], _ALL: listed[:count] or [whole], _TIMES: fields[_TIMES][:count]}
    )
    lines = (b"%b: %b\n" % (key, value) for key, values in fields.items() for value in values)
    copy = aside.unused(files, pointer + aside.PREVIOUS)
    files.write(copy, text)
    files.write(f"{copy}.new", b"".join(lines))
    files.rename(f"{copy}.new", pointer)
    yield (
        f"{problem}. The job goes on from {posixpath.basename(_prefix(folder, whole))}; "
        f"the old pointer is kept as {posixpath.basename(copy)}"
    )


def _numbered_before(newest: bytes, names: list[str]) -> list[bytes]:
    """Its elders in the folder, newest first. `Checkpoint.save` does not list them."""
    own = re.fullmatch(r"(.*)-(\d+)", posixpath.basename(_prefix("", newest)))
    found = filter(None, (re.fullmatch(r"([^\"\\]*)-(\d+)\.index", name) for name in names))
    elders = [
        m for m in found if not newest or (own and m[1] == own[1] and int(m[2]) < int(own[2]))
    ]
    elders.sort(key=lambda match: -int(match[2]))
    return [os.fsencode(f'"{match[1]}-{match[2]}"') for match in elders]


def _prefix(folder: str, quoted: bytes) -> str:
    unescaped = codecs.decode(quoted.strip(b'"'), "unicode_escape")
    path = unescaped.encode("latin-1", "replace").decode(errors="surrogateescape")
    return path if "://" in path else posixpath.join(folder, path)


def _damage(files: Files, prefix: str) -> str:
    if not files.exists(f"{prefix}.index"):
        # The format before TensorFlow 0.12 is a single file, and is not judged.
        return "" if files.exists(prefix) else "its index is missing"
    try:
        sizes = checkpoint_index.shard_sizes(files.read(f"{prefix}.index"))
    except checkpoint_index.Compressed:
        return ""
    except ValueError as error:
        return f"its index is no good, as {error}"
    for number, wanted in enumerate(sizes):
        shard = f"{prefix}.data-{number:05}-of-{len(sizes):05}"
        if not files.exists(shard):
            return f"{posixpath.basename(shard)} is missing"
        found = files.size(shard)
        if found < wanted:
            return f"{posixpath.basename(shard)} has {found:,} of its {wanted:,} bytes"
    return ""
