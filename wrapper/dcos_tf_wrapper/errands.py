"""What a wrapper does on request, beside running its task."""

from __future__ import annotations

import http.client
from typing import Any

from . import export
from .link import Link
from .workspace import Workspace


def run(errand: dict[str, Any], workspace: Workspace, link: Link) -> None:
    """A kind that this release does not know is left alone."""
    if errand["kind"] == "export":
        try:
            export.send(link.url(), errand["token"], workspace.assignment.log_dir, errand["path"])
        except (OSError, http.client.HTTPException) as error:
            workspace.say(f"[dcos-tf] cannot send {errand['path']}: {error}\n")
