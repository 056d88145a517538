"""Reads a job from its scheduler's API, which may be behind Admin Router."""

import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import requests

from dcos_tf_wrapper.protocol import TOKEN_HEADER

from ..scheduler.logs import Line
from ..spec.errors import BadInput, Problem, root_cause
from ..spec.findings import mask_url
from .jobs import VERDICTS, require_task

TOKEN_VARIABLE = "DCOS_TF_API_TOKEN"
DCOS_TOKEN_VARIABLE = "DCOS_ACS_TOKEN"
_POLL_SECONDS = 0.5


class RemoteJob:
    def __init__(self, name: str, url: str, token_file: str, ca_file: str) -> None:
        if not url.startswith(("http://", "https://")):
            raise BadInput(f"--url {mask_url(url)}: write it as https://CLUSTER/service/NAME")
        self._name, self._url = name.strip("/"), url.rstrip("/")
        self._verify = ca_file or True
        self._headers = {TOKEN_HEADER: _token(token_file)}
        if dcos_token := os.environ.get(DCOS_TOKEN_VARIABLE, "").strip():
            self._headers["Authorization"] = f"token={dcos_token}"
        if not all(value.isascii() and value.isprintable() for value in self._headers.values()):
            raise BadInput("a token has characters that no token has")

    def status(self) -> dict[str, Any]:
        status = self._call("GET", "status")
        if status.get("name") != self._name:
            raise BadInput(f"{mask_url(self._url)} is the scheduler of {status.get('name')}")
        return status | {"scheduler_alive": True}

    def stacks(self) -> dict[str, str]:
        return dict(self._call("GET", "stacks")["stacks"])

    def task_names(self) -> list[str]:
        return [task["name"] for task in self.status()["tasks"]]

    def logs(
        self, task: str | None = None, attempt: int | None = None, follow: bool = False
    ) -> Iterator[Line | None]:
        require_task(self._name, task, self.task_names())
        cursor: list[Any] = []
        while True:
            over = not follow or self.status()["state"] in VERDICTS
            page = self._call("POST", "logs", {"task": task, "attempt": attempt, "cursor": cursor})
            cursor = page["cursor"]
            yield from (Line(*line) for line in page["lines"])
            if not page["more"]:
                if over:
                    return
                yield None
                time.sleep(_POLL_SECONDS)

    def _call(self, method: str, what: str, body: object = None) -> dict[str, Any]:
        where = mask_url(self._url)
        try:
            # A redirect would take the token along to wherever it leads.
            response = requests.request(
                method,
                f"{self._url}/v1/{what}",
                json=body,
                headers=self._headers,
                verify=self._verify,
                timeout=30,
                allow_redirects=False,
            )
        except (OSError, ValueError) as error:
            raise Problem(f"cannot reach {where}: {root_cause(error)}") from None
        try:
            answer = dict(response.json())
        except (ValueError, TypeError):
            answer = {}
        if response.status_code == 200 and answer:
            return answer
        if response.status_code in (401, 403):
            ours = TOKEN_HEADER in str(answer.get("error"))
            fix = "check the job's token" if ours else f"set {DCOS_TOKEN_VARIABLE}"
            raise BadInput(f"{where} refuses the request: {fix}")
        raise Problem(
            f"{where} answers {response.status_code}: {answer.get('error', response.reason)}"
        )


def _token(file: str) -> str:
    if file:
        try:
            return Path(file).read_text(errors="replace").strip()
        except OSError as error:
            raise BadInput(f"--token-file {file}: {error.strerror}") from None
    if token := os.environ.get(TOKEN_VARIABLE, "").strip():
        return token
    raise BadInput(f"--url needs the job's token, by --token-file or {TOKEN_VARIABLE}")
