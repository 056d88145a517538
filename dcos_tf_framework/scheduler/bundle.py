"""The wrapper as one archive that Python runs. The same source always gives the same bytes."""

import io
import zipfile
from pathlib import Path

import dcos_tf_wrapper
from dcos_tf_wrapper.protocol import EXIT_UNSUPPORTED

# Even Python 2 must get far enough to say what is wrong.
_MAIN = f"""\
import sys

if sys.version_info < (3, 7):
    found = "%s is Python %d.%d" % ((sys.executable,) + tuple(sys.version_info[:2]))
    sys.stderr.write("dcos-tf: %s, and tasks need 3.7 or later\\n" % found)
    sys.exit({EXIT_UNSUPPORTED})

from dcos_tf_wrapper.main import main

sys.exit(main(sys.argv[1:]))
"""


def build() -> bytes:
    package = Path(dcos_tf_wrapper.__file__).parent
    files = {"__main__.py": _MAIN.encode()}
    for file in sorted(package.rglob("*.py")):
        files[file.relative_to(package.parent).as_posix()] = file.read_bytes()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return buffer.getvalue()
