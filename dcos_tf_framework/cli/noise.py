"""The lines that TensorFlow prints at every start, and that tell nothing about this job."""

import re

from ..scheduler.logs import Line

_LOGGED = r"(?:[IWE]\d{4} [\d:.]+ +\d+|\d{4}-\d\d-\d\d [\d:.]+: [IWE]) \S+:\d+\] "
_ALWAYS = re.compile(
    r"WARNING: All log messages before absl::InitializeLog\(\)"
    r"|To enable the following instructions: |/job:\w+/replica:\d+/task:\d+$"
    rf"|{_LOGGED}(?:oneDNN custom operations are on"
    r"|This TensorFlow binary is optimized|Your CPU supports instructions|CPU Frequency: "
    r"|Unable to register cu\w+ factory|computation placer already registered|TF-TRT Warning"
    r"|XLA service \S+ (?:initialized|executing)| +StreamExecutor device"
    r"|MLIR V1 optimization pass is not enabled|Initialize GrpcChannelCache for job"
    r"|Started server with target|Start master session|Scanning workers for devices"
    r"|Initializing CoordinationService"
    r"|\S+ has connected to coordination service|Coordination agent has successfully connected"
    r"|Example stragglers:|Barrier\(\S+\) has passed with status: OK"
    r"|Local rendezvous is aborting with status: ABORTED: Cleanup \d+"
    r"|Waiting for \d+/\d+ tasks to connect|Polling for error from coordination service)"
)
_WITHOUT_A_GPU = re.compile(
    rf"{_LOGGED}(?:Could not find cuda drivers|failed call to cuInit|Could not load dynamic library"
    r"|Ignore above cudart dlerror|kernel driver does not appear to be running)"
)


def is_noise(line: Line) -> bool:
    """That CUDA is missing is news only where a GPU was asked for."""
    return bool(
        _ALWAYS.match(line.text)
        or (_WITHOUT_A_GPU.match(line.text) and not line.task.startswith("gpu-"))
    )
