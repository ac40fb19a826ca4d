import tempfile
from pathlib import Path

import pytest
from harness import BACKEND, Arrayctl, Daemon, Home, from_the_hub

EXIT_SKIPPED = 77


def pytest_sessionfinish(session, exitstatus):
    """Tells ctest when everything was skipped, so that it does not count as a pass."""
    outcomes = session.config.pluginmanager.get_plugin("terminalreporter").stats
    if exitstatus == pytest.ExitCode.OK and "skipped" in outcomes and "passed" not in outcomes:
        session.exitstatus = EXIT_SKIPPED


def short_folder():
    """pytest's own folders can be too long for a socket's path."""
    with tempfile.TemporaryDirectory(prefix="arrayd-", dir="/tmp") as name:
        yield Path(name)


folder = pytest.fixture(short_folder, name="folder")
session_folder = pytest.fixture(short_folder, name="session_folder", scope="session")


@pytest.fixture(scope="session", autouse=True)
def _skip_cuda_without_a_gpu(session_folder):
    """`auto` tells a missing GPU, which skips, from one that does not start, which fails."""
    if BACKEND == "cuda":
        with Daemon(session_folder, device="auto") as probe:
            found = probe.info()["backend"]
        if found != "cuda":
            pytest.skip("there is no GPU")


@pytest.fixture(scope="session")
def daemon(session_folder):
    with Daemon(session_folder) as running:
        yield running


@pytest.fixture
def arrayctl(daemon, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Arrayctl(daemon.socket)


@pytest.fixture
def client(daemon):
    from raw_client import Client  # needs protoc, which the other suites do without

    with Client(daemon.socket) as connected:
        yield connected


@pytest.fixture
def home(folder):
    if Path("/run/arrayd/gpu0.sock").exists():
        pytest.skip("this machine has a system daemon")
    made = Home(folder)
    yield made
    made.stop()
    if made.socket.with_suffix(".log").exists():
        assert "Sanitizer" not in made.log
        assert "runtime error" not in made.log


@pytest.fixture(scope="session")
def resnet_weights():
    return from_the_hub("timm/resnet18.a1_in1k", "model.safetensors")
