"""How the time to place a gang grows. Offers are parsed inside the timed part."""

import statistics
import sys
import time
from pathlib import Path

from dcos_tf_framework.backends.mesos.placing.offers import parse
from dcos_tf_framework.backends.mesos.placing.place import place

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from offer_shapes import message, wants

ROUNDS = 7


def cluster(size: int) -> list[dict]:
    return [
        message(
            f"agent-{n}",
            cpus=(2, 8, 16)[n % 3],
            mem=32768,
            disk=100_000,
            gpus=4 * (n % 10 == 0),
            rack=f"rack-{n % 200}",
            zone=f"zone-{n % 4}",
            kind=("batch", "web")[n % 7 == 0],
        )
        for n in range(size)
    ]


def gang(size: int) -> list:
    need = {"mem": 4096, "disk": 4096, "port": 2222}
    return [
        *wants("gpu-worker", size // 5, "kind:IS:batch", cpus=4, gpus=2, **need),
        *wants("worker", size * 7 // 10, "hostname:UNIQUE,@zone:GROUP_BY:4", cpus=4, **need),
        *wants("parameter-server", size // 10, "rack:MAX_PER:2,kind:UNLIKE:web.*", **need),
    ]


def seconds(tasks: list, messages: list[dict]) -> float:
    began = time.perf_counter()
    slots = place(tasks, [parse(each) for each in messages], {})
    took = time.perf_counter() - began
    assert isinstance(slots, dict), slots
    assert len(slots) == len(tasks)
    return took


def main() -> None:
    cases = {
        "1,000 tasks, 10,000 offers": (gang(1000), cluster(10_000)),
        "100 tasks, 10,000 offers": (gang(100), cluster(10_000)),
        "100 tasks, 1,000 offers": (gang(100), cluster(1000)),
    }
    rounds = [[seconds(*case) for case in cases.values()] for _ in range(ROUNDS)]
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    for name, median in zip(cases, medians, strict=True):
        print(f"{name:28} {median:6.3f} s   the first takes {medians[0] / median:4.1f} times this")


if __name__ == "__main__":
    main()
