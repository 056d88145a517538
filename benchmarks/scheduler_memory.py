"""The peak resident memory of a small job's scheduler on Mesos, beside an idle Python's."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from mesos_harness import DRIVERS, on_mesos

JOB = "print('a line of output\\n' * 10000); sign(TASK); wait_for('go')"


def peak_mb(status: str) -> float:
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1024


def main() -> None:
    for driver in DRIVERS:
        with tempfile.TemporaryDirectory() as folder, on_mesos(Path(folder), driver, 3) as cli:
            cli("install", cli.job(JOB, workers=2, ps=1)).expect(0)
            cli.sign("go")
            cli("wait", "job").expect(0)
            (scheduler,) = (p for p in cli.processes() if "-m" in p.cmdline())
            used = peak_mb(Path(f"/proc/{scheduler.pid}/status").read_text())
            idle = [scheduler.cmdline()[0], "-c", "print(open('/proc/self/status').read())"]
            baseline = peak_mb(subprocess.check_output(idle, text=True))
            mesos = "real Mesos" if cli.cluster.real else "the fake master"
            print(
                f"{driver:9} {used:5.1f} MB, {used / baseline:.1f} times an idle Python, on {mesos}"
            )


if __name__ == "__main__":
    main()
