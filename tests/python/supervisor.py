"""What the tests of the daemon as a service share."""

import os
import socket
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import BUILD, PATIENCE
from raw_client import Client, form, op_request

NOBODY = 65534
HANGING_VALUE, SLOW_VALUE = 0x7E57DEAD, 0x7E575107  # as in tests/deferred/deferred.h

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")


def use_module(monkeypatch, folder):
    """Makes --device cuda load the stand-in that is built in tests/FOLDER."""
    if not (BUILD / "tests" / folder / "libarrayd-cuda.so").exists():
        pytest.skip(f"tests/{folder} is not built")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(BUILD / "tests" / folder), prepend=":")


def fill(handle, value):
    return op_request("FILL", [handle], form={"value": {"integer": value}})


def allocate(client, size, placement="DEVICE"):
    return client.op("ALLOC", form=form("uint8", [size], placement))


def connect_as(user, daemon):
    daemon.socket.parent.chmod(0o755)
    os.seteuid(user)
    try:
        return Client(daemon.socket)
    finally:
        os.seteuid(0)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def process_named(name):
    comm = Path("/proc/self/comm")
    before = comm.read_bytes().rstrip(b"\n")
    comm.write_bytes(name)
    try:
        yield
    finally:
        comm.write_bytes(before)


class Manager(socket.socket):
    """The socket on which systemd hears from a service."""

    def __init__(self, folder, monkeypatch):
        super().__init__(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.bind(str(folder / "notify"))
        self.settimeout(PATIENCE)
        monkeypatch.setenv("NOTIFY_SOCKET", str(folder / "notify"))

    def hear(self, part):
        """Returns the messages up to the first that has `part` in it."""
        heard = [self.recv(4096).decode()]
        while part not in heard[-1]:
            heard.append(self.recv(4096).decode())
        return heard
