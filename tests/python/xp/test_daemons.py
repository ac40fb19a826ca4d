"""Connections, names and tokens."""

import os
import pickle
import sys
import threading

import arrayd as xp
import pytest
from compare import same
from harness import Daemon, wait_until


@pytest.fixture
def other(folder):
    """The device of a second daemon."""
    xp.connect()
    with Daemon(folder) as daemon:
        device = xp.connect(daemon.socket)
        yield device
        xp.disconnect(device)


def test_one_daemon_is_one_device(daemon):
    x = xp.ones(1)
    assert xp.connect() == xp.connect(daemon.socket) == x.device == "device" != x.device.host
    assert pickle.loads(pickle.dumps(x.device.host)) == xp.ones(1, device="host").device == "host"
    assert x.device.socket == str(daemon.socket)


def test_arrays_of_two_daemons_do_not_mix(other):
    here, there = xp.arange(2), xp.arange(2, device=other)
    assert here.device != there.device == xp.zeros_like(there).device == other
    assert there.to_device("host").device == other.host
    with pytest.raises(xp.PlacementError, match="to_device"):
        here + there
    same(here + there.to_device(here.device), [0, 2])
    assert [x.tolist() for x in xp.to_numpy(here, there, there + 1)] == [[0, 1], [0, 1], [1, 2]]


def test_with_sets_the_default_of_one_thread(other):
    seen = []
    thread = threading.Thread(target=lambda: seen.append(xp.ones(1).device))
    with other.host:
        assert (xp.ones(1).device, xp.ones(1, device="device").device) == (other.host, other)
        thread.start()
        thread.join()
    assert seen == [xp.ones(1).device] == [xp.connect()]


def test_arrays_keep_a_forgotten_connection_open(other):
    x = xp.arange(3, device=other)
    xp.disconnect(other)
    with xp.connect(other.socket) as fresh:
        same(x + 1, [1, 2, 3])
        assert [row["pid"] for row in xp.activity()] == [os.getpid()]
        y = xp.ones(1)
    xp.disconnect(fresh)
    del fresh, y
    wait_until(lambda: xp.info(other)["connections"] == 1, "the newer connection closes")


def test_a_gpus_number_picks_its_daemon(home):
    program = "import arrayd as xp; print(xp.connect(gpu=0).socket, xp.ones(1).device.socket)"
    home.env |= {"ARRAYD_SOCKET": str(home.folder / "unused"), "ARRAYD_GPU": "7"}
    assert home.ok(sys.executable, "-c", program).split() == [str(home.socket)] * 2


def test_only_opened_arrays_survive_a_restart(folder):
    xp.connect()
    with pytest.raises(ConnectionError, match="NO_DAEMON connect"):
        xp.connect(folder / "arrayd.sock")
    with Daemon(folder) as daemon, xp.connect(daemon.socket) as device:
        plain = xp.arange(3)
        xp.publish("table", plain)
        xp.publish("on host", plain.to_device("host"))
        opened, on_host = xp.open("table"), xp.open("on host")
        same(on_host[1], 1)
    with Daemon(folder):
        with pytest.raises(xp.DaemonError):
            xp.sync(device)
        same((opened, on_host[2]), ([0, 1, 2], 2))
        with pytest.raises(xp.DaemonError, match=r"xp\.open\(\)"):
            plain + 1
        xp.disconnect(device)


def test_names():
    xp.publish("names", xp.arange(3), transient=True)
    first = xp.open("names")
    with pytest.raises(xp.ReadOnlyError):
        first += 1
    assert (first.read_only, xp.is_current(first)) == (True, True)
    xp.publish("names", {"a": xp.ones(1), "b": xp.arange(2, device="host")})
    assert not xp.is_current(first)
    for name in ("names", f"{os.geteuid()}:names"):
        assert {k: v.tolist() for k, v in xp.open_group(name).items()} == {"a": [1], "b": [0, 1]}
    assert list(xp.open_group("names", ["b"])) == ["b"]
    with pytest.raises(xp.NotFoundError, match=r"xp\.open_group"):
        xp.open("names")

    def listed(*fields):
        return [[row[f] for f in fields] for row in xp.list_names() if row["name"] == "names"]

    assert listed("member", "shape", "dtype", "device", "transient", "audience") == [
        ["a", (1,), xp.float64, "device", False, "owner"],
        ["b", (2,), xp.int64, "host", False, "owner"],
    ]
    xp.publish("another", first, transient=True)
    assert [row["member"] for row in xp.list_names("names")] == ["a", "b"]
    assert xp.list_names("absent") == xp.list_names("") == []
    xp.remove("another")
    xp.grant("names", group=os.getegid())
    assert listed("audience", "group")[0] == ["group", os.getegid()]
    xp.grant("names", everyone=True)
    assert listed("audience")[0] == ["everyone"]
    xp.remove("names")
    with pytest.raises(xp.NotFoundError):
        xp.open_group("names")
    same(first, [0, 1, 2])


def test_tokens():
    x = xp.zeros(2)
    token = xp.share(x, writable=True)
    xp.attach(token)[1] = 5
    same(x, [0.0, 5.0])
    assert xp.attach(xp.share(x, seconds=59.5)).read_only
    with pytest.raises(xp.NotFoundError):
        xp.attach(token)


def test_reports():
    x = xp.zeros(1 << 18)
    info = xp.info()
    assert (info["version"], info["max_rank"]) == (xp.__version__, 16)
    assert info["user_device_bytes"] >= x.nbytes
    assert "# TYPE arrayd_" in xp.metrics()
