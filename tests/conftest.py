import contextlib
import re
import signal

import pytest

pytest.register_assert_rewrite("harness", "kubernetes_harness", "mesos_harness")

import kubernetes_cluster  # noqa: E402
import namespace  # noqa: E402
from harness import Cli  # noqa: E402
from kubernetes_harness import on_kubernetes  # noqa: E402
from mesos_harness import DRIVERS, on_mesos  # noqa: E402
from zookeeper import zookeeper as start_zookeeper  # noqa: E402

SYSTEM_PATHS = ("dcos/", "gcs/", "hdfs/", "test_tf1.py", "test_zookeeper_store.py")
SYSTEM_FIXTURES = {"browser", "k8s", "zookeeper"}
SYSTEM_VARIANTS = {"k8s", "pymesos", "tf1"}


def pytest_configure():
    """In a shell's background SIGINT is ignored, and the commands would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark the tests that need another system: a server, a browser, or an older Python."""
    for item in items:
        path, _, name = item.nodeid.partition("::")
        variant = set(re.split(r"[][-]", name.partition("[")[2]))
        if (
            path.removeprefix("tests/").startswith(SYSTEM_PATHS)
            or SYSTEM_FIXTURES & set(item.fixturenames)
            or SYSTEM_VARIANTS & variant
        ):
            item.add_marker(pytest.mark.system)


def pytest_sessionfinish(session):
    if not hasattr(session.config, "workerinput") and not namespace.is_inside():
        kubernetes_cluster.shut_down_if_unused()


@pytest.fixture
def cli(tmp_path):
    """The command line with the local backend."""
    with contextlib.closing(Cli(tmp_path)) as cli:
        yield cli


@pytest.fixture(params=["local", "k8s", *(f"mesos-{driver}" for driver in DRIVERS)])
def anywhere(request, tmp_path):
    """The command line with each backend in turn."""
    if request.param in ("local", "k8s"):
        yield request.getfixturevalue("cli" if request.param == "local" else "k8s")
    else:
        with on_mesos(tmp_path, request.param.removeprefix("mesos-")) as cli:
            yield cli


@pytest.fixture(params=DRIVERS)
def mesos(request, tmp_path):
    """Starts a cluster, as `on_mesos` does, for each driver in turn."""
    with contextlib.ExitStack() as stack:
        yield lambda *a, **k: stack.enter_context(on_mesos(tmp_path, request.param, *a, **k))


@pytest.fixture
def k8s(tmp_path):
    """The command line with a namespace of its own on the real cluster."""
    with on_kubernetes(tmp_path) as cli:
        yield cli


@pytest.fixture
def zookeeper(tmp_path):
    with start_zookeeper(tmp_path / "zookeeper") as address:
        yield address
