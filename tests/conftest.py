import contextlib

import pytest

pytest.register_assert_rewrite("harness")

from harness import Cli  # noqa: E402


@pytest.fixture
def cli(tmp_path):
    """The command line with the local backend."""
    with contextlib.closing(Cli(tmp_path)) as cli:
        yield cli


@pytest.fixture(params=["local"])
def anywhere(request):
    """The command line with each backend in turn."""
    return request.getfixturevalue({"local": "cli"}[request.param])
