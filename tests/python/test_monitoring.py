"""Metrics, top, and the names that a profiler sees."""

import os
import re
import shutil
import socket
import subprocess

import numpy as np
import pytest
from harness import ARRAYCTL, BUILD, MIB, PATIENCE, Arrayctl, Daemon, wait_until
from raw_client import Client, DaemonError
from supervisor import (
    NOBODY,
    SLOW_VALUE,
    allocate,
    connect_as,
    fill,
    free_port,
    needs_root,
    process_named,
    use_module,
)

HOSTILE, TAMED = b'a\n"\\\x1b[2J\xff%s', 'a?"\\?[2J?%s'


def series(text):
    rows = (line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#"))
    return {name.removeprefix("arrayd_"): float(value) for name, value in rows}


def metrics(client):
    return series(client.call({"metrics": {}}).metrics)


def clients(client):
    return client.call({"clients": {}}).clients


def fail_once(client):
    with pytest.raises(DaemonError):
        client.call({"read": {"handle": 5}})


def http(port, request):
    with socket.create_connection(("127.0.0.1", port), PATIENCE) as peer:
        peer.sendall(request)
        return peer.makefile("rb").read().decode()


@pytest.fixture
def own(folder):
    with Daemon(folder) as daemon:
        yield daemon


def test_metrics_count_what_clients_did_also_after_they_have_gone(own):
    with Client(own.socket) as reader:
        with Client(own.socket) as worker:
            x = allocate(worker, MIB)
            worker.call(fill(x, 1), fill(x, 2), {"sync": {}})
            fail_once(worker)
            worker.call({"publish": {"name": b"x", "members": [{"handle": x}]}})
            worker.call({"open": {"name": b"x", "members": [{"handle": 7}]}})
            assert [entry.holders for entry in worker.call({"list": {}}).entries] == [1]
        wait_until(lambda: not clients(reader), "the worker is gone")
        now = metrics(reader)
    assert now['requests_total{request="op"}'] == 3
    assert {name: n for name, n in now.items() if name.startswith("errors") and n} == {
        'errors_total{code="BAD_HANDLE"}': 1
    }
    assert now['call_duration_seconds_bucket{request="op",le="+Inf"}'] == 1
    assert now['call_duration_seconds_sum{request="publish"}'] > 0
    assert now[f'user_used_bytes{{user="{os.geteuid()}",resource="device"}}'] == MIB
    assert now['cache_lookups_total{cache="name",result="hit"}'] == 1


def test_promtool_accepts_the_metrics(daemon, client):
    if not shutil.which("promtool"):
        pytest.skip("promtool is not installed")
    allocate(client, 1)
    text = Arrayctl(daemon.socket).ok("metrics").stdout
    subprocess.run(["promtool", "check", "metrics"], input=text, check=True)


def test_no_network_socket_is_open_by_default(daemon):
    folder = f"/proc/{daemon.process.pid}"
    links = subprocess.getoutput(f"readlink {folder}/fd/*")
    sockets = re.findall(r"socket:\[(\d+)]", links)
    internet = subprocess.getoutput(f"cat {folder}/net/tcp {folder}/net/tcp6").split()
    assert sockets
    assert not set(sockets) & set(internet)


def test_http_serves_metrics_and_nothing_else(folder):
    port = free_port()
    with Daemon(folder, "--metrics", f"127.0.0.1:{port - 3}", "--gpu", "3"):
        silent = [socket.create_connection(("127.0.0.1", port)) for _ in range(40)]
        head, body = http(port, b"GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n").split("\r\n\r\n")
        assert head.startswith("HTTP/1.1 200")
        assert f"Content-Length: {len(body.encode())}" in head
        assert series(body)['used_objects{resource="connections"}'] == 0
        assert " 404 " in http(port, b"GET /metricsx HTTP/1.0\n\n")
        assert " 405 " in http(port, b"POST /metrics HTTP/1.1\r\n\r\n")
        assert " 431 " in http(port, bytes(8192))
    for peer in silent:  # the daemon has stopped cleanly with some of them open
        peer.close()


def test_memory_counts_against_its_maker_until_anyone_frees_it(own):
    with Client(own.socket) as maker, Client(own.socket) as taker:
        x = allocate(maker, MIB)
        allocate(maker, 2 * MIB, "HOST")
        token = maker.call({"share": {"handle": x}}).token.encode()
        maker.call({"release": {"handles": [x]}})
        assert [(c.device_bytes, c.host_bytes) for c in clients(taker)] == [(MIB, 2 * MIB)]
        taker.call({"attach": {"token": token, "handle": 1}})
        taker.call({"release": {"handles": [1]}})
        assert [(c.device_bytes, c.requests) for c in clients(taker)] == [(0, 4)]


def test_a_forked_child_shows_under_its_own_pid(own):
    with Client(own.socket) as parent:
        parent.call({"fork": {}})
        with socket.socket(fileno=parent.descriptors.pop()) as link:
            child = subprocess.Popen(["head", "-c4", "/dev/zero"], stdout=link)  # an empty Frame
            assert child.wait() == 0
            wait_until(lambda: [c.pid for c in clients(parent)] == [child.pid], "it is known")


def test_gpu_time_goes_to_the_client_that_used_the_device(folder, monkeypatch):
    use_module(monkeypatch, "deferred")
    with (
        Daemon(folder, device="cuda") as daemon,
        Client(daemon.socket) as reader,
        Client(daemon.socket) as busy,
        Client(daemon.socket) as idle,
    ):
        idle.info()
        x = busy.upload(np.zeros(1, np.int64))
        busy.call(*[fill(x, SLOW_VALUE)] * 40, {"sync": {}})
        least, most = sorted(c.device_nanoseconds for c in clients(reader))
        assert least == 0
        assert most > 100e6


@needs_root
def test_users_see_only_themselves(own):
    with Client(own.socket) as root, connect_as(NOBODY, own) as one, connect_as(NOBODY, own) as two:
        for each in (root, one, two):
            allocate(each, 1)
        assert [c.user for c in clients(one)] == [NOBODY]
        assert [c.user for c in clients(root)] == [NOBODY, NOBODY]
        for reader, users in [(one, {NOBODY}), (root, {0, NOBODY})]:
            assert set(map(int, re.findall(r'user="(\d+)"', " ".join(metrics(reader))))) == users


def test_a_process_name_stays_text_in_top_and_in_the_log(folder):
    with Daemon(folder, "--log-level", "debug") as daemon:
        with process_named(HOSTILE), Client(daemon.socket) as client:
            allocate(client, 3 * MIB)
            fail_once(client)
            table = Arrayctl(daemon.socket).ok("top", "--interval", 10).stdout.decode()
        summary, heading, row = table.splitlines()
        assert summary.startswith("1 connected, device 3.0 MiB of ")
        assert heading.split()[:2] == ["USER", "PID"]
        assert row.split()[1:4] == [str(os.getpid()), "3.0", "MiB"]
        assert row.split()[-2:] == ["1", TAMED]
        assert f"arrayd: {TAMED}[{os.getpid()}] of user {os.geteuid()}: BAD_HANDLE" in daemon.log


def test_top_is_live_on_a_terminal_and_outlasts_the_daemon(folder):
    if not shutil.which("tmux"):
        pytest.skip("tmux is not installed")
    tmux = ["tmux", "-S", folder / "tmux", "-f", "/dev/null"]

    def shows(pattern):
        screen = [*tmux, "capture-pane", "-p"]
        wait_until(lambda: re.search(pattern, subprocess.check_output(screen, text=True)), pattern)

    try:
        with Daemon(folder) as daemon, Client(daemon.socket) as large:
            top = f"{ARRAYCTL} top --socket {daemon.socket} --interval 50; echo status $?; cat"
            subprocess.run([*tmux, "new-session", "-d", "-x", "80", "-y", "8", top], check=True)
            shows("1 connected")
            allocate(large, 5 * MIB)
            with process_named(HOSTILE), Client(daemon.socket) as failing:
                fail_once(failing)
                shows(rf"5.0 MiB.*\n.* 1 {re.escape(TAMED)}")
                subprocess.run([*tmux, "send-keys", "e"], check=True)
                shows(rf" 1 {re.escape(TAMED)}\n.*5.0 MiB")
        shows("NO_DAEMON")
        with Daemon(folder):
            shows("0 connected")
            subprocess.run([*tmux, "send-keys", "q"], check=True)
            shows("status 0")
    finally:
        subprocess.run([*tmux, "kill-server"], check=False)


def test_the_cuda_back_end_names_ranges_counts_lookups_and_bounds_its_cache(folder, monkeypatch):
    use_module(monkeypatch, "sim")
    monkeypatch.setenv("NVTX_INJECTION64_PATH", str(BUILD / "tests/python/libnvtx_recorder.so"))
    with (
        Daemon(folder, "--kernel-cache", "1", device="cuda") as daemon,
        process_named(HOSTILE),
        Client(daemon.socket) as client,
    ):
        x = allocate(client, 8)
        client.op("CAST", x, form={"dtype": "DTYPE_FLOAT32"})
        before = metrics(client)
        client.op("CAST", x, form={"dtype": "DTYPE_FLOAT32"})
        after = metrics(client)
    assert f"push cast for {TAMED}[{os.getpid()}] of user {os.geteuid()}\npop\n" in daemon.log
    hits, misses = (f'cache_lookups_total{{cache="kernel",result="{r}"}}' for r in ("hit", "miss"))
    assert (after[hits], after[misses]) == (before[hits] + 1, before[misses])
    assert after[misses] > 0
    assert not list(daemon.state.glob("kernels/*.kernel"))
