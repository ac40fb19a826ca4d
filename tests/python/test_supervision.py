"""What the daemon tells systemd, heard on the test's own socket. See also tests/systemd."""

import os
import subprocess
import time
from pathlib import Path

import numpy as np
from harness import ARRAYD, MIB, PATIENCE, Daemon, machine_with_a_gpu, wait_until
from raw_client import Client
from supervisor import HANGING_VALUE, SLOW_VALUE, Manager, allocate, fill, use_module


def test_the_status_line_follows_the_clients(folder, monkeypatch):
    with Manager(folder, monkeypatch) as manager, Daemon(folder) as daemon:
        with Client(daemon.socket) as client:
            allocate(client, 2 * MIB)
            manager.hear("STATUS=1 client, 2.0 MiB of ")
        manager.hear("STATUS=0 clients, 0 bytes of ")


def test_the_watchdog_bears_with_long_work_but_not_with_a_hang(folder, monkeypatch):
    use_module(monkeypatch, "deferred")
    monkeypatch.setenv("WATCHDOG_USEC", "2000000")
    with Manager(folder, monkeypatch) as manager:
        daemon = Daemon(folder, device="cuda")
        try:
            with Client(daemon.socket) as client:
                x = client.upload(np.zeros(1, np.int64))
                client.send(*[fill(x, SLOW_VALUE)] * 700, call={"sync": {}})  # 3.5 s
                for _ in range(7):
                    assert manager.hear("WATCHDOG")[-1] == "WATCHDOG=1"
                client.receive()
                client.send(fill(x, HANGING_VALUE), call={"sync": {}})
                manager.hear("WATCHDOG=trigger")
                assert f"[{os.getpid()}] of user {os.geteuid()}: has waited" in daemon.log
        finally:
            daemon.process.kill()
            daemon.wait()


def test_a_gpu_whose_driver_is_missing_does_not_pass_for_no_gpu(folder):
    machine = machine_with_a_gpu(folder)
    command = [*machine, ARRAYD, "--socket", folder / "socket", "--state-dir", folder / "state"]
    verdict = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert verdict.returncode == 1
    assert "--device cpu" in verdict.stderr


def test_a_daemon_with_no_client_does_not_wake(folder):
    with Daemon(folder) as daemon:
        with Client(daemon.socket) as client:
            allocate(client, 4 * MIB)

        def turns():
            threads = Path(f"/proc/{daemon.process.pid}/task").glob("*/status")
            return [line for t in threads for line in t.read_text().splitlines() if "ctxt" in line]

        def sleeps_through_a_round():
            before = turns()
            time.sleep(1.2)
            return turns() == before

        wait_until(lambda: daemon.info()["connections"] == 1, "the client is gone")
        time.sleep(1)
        wait_until(sleeps_through_a_round, "it sleeps")
