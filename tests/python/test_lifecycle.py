"""The daemon starts, refuses to start and stops as a service should."""

import fcntl
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from harness import ARRAYD, MIB, PATIENCE, Daemon, wait_until
from raw_client import Client, DaemonError, form, op_request


def refusal(folder, *options, **settings):
    """Returns the log of a daemon that must not start."""
    daemon = Daemon(folder, *options, **settings)
    if daemon.ready:
        daemon.process.terminate()
    assert daemon.wait() > 0, daemon.log
    return daemon.log


def start_endless_work(daemon, client):
    """Returns once the daemon is deep in 2^46 multiply-adds."""
    one = client.op("FULL", form=form("float32", [1], value={"integer": 1}))
    a = client.op("BROADCAST", one, form={"shape": [2048, 2048]})
    before = cpu_seconds(daemon)
    product = [op_request("MATMUL", [a, a], [1]), {"release": {"handles": [1]}}]
    client.send(*product * 8192, call={"sync": {}})
    wait_until(lambda: cpu_seconds(daemon) > before + 0.1, "the daemon is busy")


def cpu_seconds(daemon):
    fields = Path(f"/proc/{daemon.process.pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_it_cleanly(folder, number):
    with Daemon(folder) as daemon:
        assert daemon.state.is_dir()
        assert daemon.socket.is_socket()
        daemon.process.send_signal(number)
        assert daemon.wait() == 0
    assert not daemon.socket.exists()


def test_it_stops_with_clients_idle_stalled_and_busy(folder):
    with (
        Daemon(folder) as daemon,
        Client(daemon.socket) as idle,
        Client(daemon.socket) as half_sent,
        Client(daemon.socket) as not_reading,
        Client(daemon.socket) as busy,
    ):
        idle.op("ALLOC", form=form("uint8", [MIB], "HOST"))
        half_sent.socket.sendall(b"\x10\0\0\0abc")
        big = not_reading.op("ALLOC", form=form("uint8", [MIB // 4]))
        for _ in range(20):
            not_reading.send(call={"read": {"handle": big, "count": MIB // 4}})
        start_endless_work(daemon, busy)

        daemon.process.terminate()
        assert daemon.wait() == 0, daemon.log
        assert not daemon.socket.exists()
        with pytest.raises((ConnectionError, DaemonError)):
            busy.receive()


def test_a_second_daemon_is_refused_and_the_first_carries_on(folder):
    with Daemon(folder) as first:
        assert str(first.socket) in refusal(folder, "--state-dir", folder / "other")
        assert first.info()["connections"] == 1


def test_the_state_is_locked_through_a_file_as_other_machines_need(folder):
    state = folder / "shared"
    with (
        Daemon(folder, "--state-dir", state),
        open(state / "lock", "r+b") as lock,
        pytest.raises(BlockingIOError),
    ):
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    draft = state / "names/tmp.0"
    draft.touch()
    with open(state / "lock", "r+b") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "another arrayd is using" in refusal(folder, "--state-dir", state)
    assert draft.exists()  # the holder may be in the middle of a publish


def test_a_stale_socket_is_replaced(folder):
    crashed = Daemon(folder)
    crashed.process.kill()
    crashed.wait()
    assert crashed.socket.is_socket()
    with Daemon(folder) as daemon:
        assert daemon.info()["connections"] == 1


def test_another_program_s_live_socket_is_left_alone(folder):
    path = folder / "arrayd.sock"
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        listener.listen()
        inode = path.stat().st_ino
        assert str(path) in refusal(folder)
        assert path.stat().st_ino == inode


def test_a_file_that_is_not_a_socket_is_left_alone(folder):
    path = folder / "arrayd.sock"
    path.write_text("precious")
    assert str(path) in refusal(folder)
    assert path.read_text() == "precious"


@pytest.mark.parametrize(
    ("options", "mentions"),
    [
        (["--frobnicate"], "frobnicate"),
        (["surplus"], "surplus"),
        (["--device", "tpu"], "tpu"),
        (["--device", "cuda:x"], "cuda:x"),
        (["--user-quota", "lots"], "lots"),
        (["--user-quota", "-1"], "-1"),
        (["--user-quota", "99999999999T"], "99999999999T"),
        (["--user-quota"], "user-quota"),
        (["--state-dir", "file/state"], "file/state"),
        (["--socket", "file/arrayd.sock"], "file: Not a directory"),
        (["--socket", "s" * 120], "sss"),
    ],
)
def test_a_bad_flag_is_named(folder, monkeypatch, options, mentions):
    monkeypatch.chdir(folder)
    Path("file").touch()
    assert mentions in refusal(folder, *options)
    assert not [path for path in folder.iterdir() if path.is_socket()]


def test_help_lists_the_flags():
    text = subprocess.check_output([ARRAYD, "--help"], text=True, timeout=PATIENCE)
    assert all(flag in text for flag in ("--socket", "--device", "--state-dir", "--user-quota"))


def test_with_no_gpu_cuda_is_fatal_and_auto_says_that_it_uses_the_cpu(folder):
    if Path("/dev/nvidiactl").exists():
        pytest.skip("this machine has a GPU")
    assert "cuda" in refusal(folder, device="cuda").lower()
    assert not (folder / "arrayd.sock").exists()
    with Daemon(folder, device="auto") as daemon:
        assert daemon.info()["backend"] == "cpu"
        assert "cpu" in daemon.log.lower()


def test_systemd_is_told_once_it_listens(folder, monkeypatch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(folder / "notify"))
        systemd.settimeout(PATIENCE)
        monkeypatch.setenv("NOTIFY_SOCKET", str(folder / "notify"))
        with Daemon(folder):
            assert b"READY=1" in systemd.recv(4096).split(b"\n")


@pytest.mark.parametrize("busy", [False, True], ids=["idle", "busy"])
def test_a_killed_client_s_memory_is_freed(folder, busy):
    def memory():
        info = daemon.info()
        return info["device_bytes_used"], info["host_bytes_used"]

    with Daemon(folder) as daemon:
        with Client(daemon.socket) as client:
            for placement in "DEVICE", "HOST":
                client.op("ALLOC", form=form("uint8", [8 * MIB], placement))
            if busy:
                start_endless_work(daemon, client)
            # From here on the connection is the victim's alone.
            command = [sys.executable, "-c", "input()"]
            victim = subprocess.Popen(
                command, stdin=subprocess.PIPE, pass_fds=[client.socket.fileno()]
            )
        with victim:
            assert min(memory()) >= 8 * MIB
            victim.kill()
        wait_until(lambda: memory() == (0, 0), "the memory is freed")
