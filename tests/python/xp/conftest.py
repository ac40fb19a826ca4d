"""Makes the built package importable, here and in child processes, and gives it a daemon."""

import os
import sys

import pytest
from harness import BUILD

sys.path.insert(0, str(BUILD / "python"))
os.environ["PYTHONPATH"] = str(BUILD / "python")


@pytest.fixture(scope="session", autouse=True)
def _default_daemon(daemon):
    os.environ["ARRAYD_SOCKET"] = str(daemon.socket)
