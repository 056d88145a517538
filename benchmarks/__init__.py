"""Benchmarks, which drive `dcos-tf` with the tests' harness. See docs/performance.md."""

import sys
from pathlib import Path

ROOT = Path(__file__).absolute().parent.parent
sys.path.insert(0, str(ROOT / "tests"))
