"""Points a `checkpoint` file away from a checkpoint that could not be restored."""

from __future__ import annotations

import codecs
import posixpath
import re
from typing import Iterator

from . import aside, checkpoint_index
from .files import Files

MAX_DEPTH = 2
MAX_FOLDERS = 50
_NEWEST, _ALL = b"model_checkpoint_path", b"all_model_checkpoint_paths"
_TIMES = b"all_model_checkpoint_timestamps"
_NO_FOLDER = re.compile(r"^\.|^events\.out|\.(index|meta|pb|pbtxt|h5|keras)$|\.data-\d+-of-|_temp")


def mend(files: Files, log_dir: str) -> Iterator[str]:
    """Yield a sentence for each damaged one in `log_dir`, or a little way below it."""
    waiting, looked_at = [(log_dir, 0)], 0
    while waiting and looked_at < MAX_FOLDERS:
        folder, depth = waiting.pop(0)
        looked_at += 1
        names = sorted(files.children(folder)) if files.is_folder(folder) else []
        if "checkpoint" in names and not files.is_folder(f"{folder}/checkpoint"):
            yield from _mend(files, folder)
        if depth < MAX_DEPTH:
            waiting += [(f"{folder}/{n}", depth + 1) for n in names if not _NO_FOLDER.search(n)]


def _mend(files: Files, folder: str) -> Iterator[str]:
    pointer = f"{folder}/checkpoint"
    text = files.read(pointer)
    fields: dict[bytes, list[bytes]] = {_NEWEST: [], _ALL: [], _TIMES: []}
    for key, value in re.findall(rb"^(\w+): *(.*?)\r?$", text, re.MULTILINE):
        fields.setdefault(key, []).append(value)
    if not fields[_NEWEST]:
        return
    newest = fields[_NEWEST][0]
    damage = _damage(files, _prefix(folder, newest))
    if not damage:
        return

    problem = f"the checkpoint {_prefix(folder, newest)} cannot be restored: {damage}"
    older = reversed([(n, path) for n, path in enumerate(fields[_ALL]) if path != newest])
    whole = next((pair for pair in older if not _damage(files, _prefix(folder, pair[1]))), None)
    if whole is None:
        yield f"{problem}, and there is no whole one before it"
        return
    count = whole[0] + 1
    fields.update({_NEWEST: [whole[1]], _ALL: fields[_ALL][:count], _TIMES: fields[_TIMES][:count]})
    lines = (b"%b: %b\n" % (key, value) for key, values in fields.items() for value in values)
    copy = aside.unused(files, pointer + aside.PREVIOUS)
    files.write(copy, text)
    files.write(f"{copy}.new", b"".join(lines))
    files.rename(f"{copy}.new", pointer)
    yield (
        f"{problem}. The job goes on from {posixpath.basename(_prefix(folder, whole[1]))}; "
        f"the old pointer is kept as {posixpath.basename(copy)}"
    )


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
