"""Finds the packages and compiles the HDFS plugin. All else is in setup.cfg.

Tasks may run on other machines than this one, so both architectures are built, for glibc 2.17.
Without a compiler the package still installs, and only jobs that use HDFS are refused.
"""

import platform
import subprocess
import sys
from pathlib import Path

from setuptools import find_packages, setup
from setuptools.command.build_py import build_py

PLUGIN = Path("dcos_tf_wrapper/hdfs/plugin")
SOURCE = "wrapper" / PLUGIN
FLAGS = "-std=gnu11 -O2 -s -shared -fPIC -fvisibility=hidden -pthread -Wall".split()  # noqa: SIM905


def compile_plugin(machine: str, target: Path) -> None:
    compilers = [[sys.executable, "-m", "ziglang", "cc", "-target", f"{machine}-linux-gnu.2.17"]]
    if (sys.platform, platform.machine()) == ("linux", machine):
        compilers.append(["cc"])
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_suffix(".draft")
    for compiler in compilers:
        try:
            subprocess.run(
                [*compiler, *FLAGS, "-o", draft, *sorted(SOURCE.glob("*.c"))], check=True
            )
        except (OSError, subprocess.CalledProcessError):
            continue
        draft.replace(target)
        return
    target.unlink(missing_ok=True)
    print(f"warning: no compiler could build the HDFS plugin for {machine}", file=sys.stderr)


def is_current(target: Path) -> bool:
    newest = max(path.stat().st_mtime for path in [Path("setup.py"), *SOURCE.glob("*.[ch]")])
    return target.exists() and target.stat().st_mtime > newest


class BuildWithPlugin(build_py):
    def run(self) -> None:
        super().run()
        folder = SOURCE if self.editable_mode else self.build_lib / PLUGIN
        for machine in ("x86_64", "aarch64"):
            target = folder / f"{machine}.so"
            if not (self.editable_mode and is_current(target)):
                compile_plugin(machine, target)


setup(
    packages=[
        *find_packages(include=["dcos_tf_framework*"]),
        *find_packages("wrapper"),
        "dcos_tf_framework.dcos.package.examples",
        "dcos_tf_framework.dcos.package.universe",
    ],
    cmdclass={"build_py": BuildWithPlugin},
)
