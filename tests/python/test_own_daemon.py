"""The per-user daemon that the library starts on demand."""

import fcntl
import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

from harness import ARRAYCTL, ARRAYD, BUILD, PATIENCE, has_ended, wait_until
from raw_client import Client
from supervisor import allocate


def test_fifty_clients_at_once_get_one_daemon(home):
    for process in [home.start() for _ in range(50)]:
        out, complaint = process.communicate(timeout=PATIENCE)
        assert (json.loads(out)["backend"], complaint) == ("cpu", "")
    assert [line.split()[1] for line in home.log.splitlines()] == ["ready"]
    assert home.socket.parent.stat().st_mode & 0o777 == 0o700


def test_the_program_that_starts_it_notices_nothing_and_passes_on_nothing(home):
    assert home.ok(BUILD / "tests/bin/spawn_probe") == ""
    process = Path(f"/proc/{home.pid()}")
    assert home.log.count("ready") == 1
    assert process.joinpath("exe").readlink() == ARRAYD
    assert process.joinpath("cwd").readlink() == Path("/")
    assert os.getsid(int(process.name)) == int(process.name)
    assert "spawn_probe" not in subprocess.getoutput(f"readlink {process}/fd/*")
    status = dict(line.split(":\t", 1) for line in (process / "status").read_text().splitlines())
    assert not (int(status["SigBlk"], 16) | int(status["SigIgn"], 16)) & 1 << signal.SIGUSR1 - 1


def test_a_dead_daemon_is_replaced(home):
    for how in (signal.SIGKILL, signal.SIGTERM):
        home.ok()
        home.stop(how)
    home.ok()
    assert home.log.count("ready") == 3


def test_nothing_starts_for_a_socket_that_was_named(home):
    missing = str(home.folder / "missing")
    assert missing in home.fails(ARRAYD_SOCKET=missing)
    assert missing in home.fails(ARRAYCTL, "info", "--socket", missing)
    assert not home.socket.parent.exists()


def test_it_exits_only_once_it_holds_nothing(home):
    home.configure("idle-exit = 1")
    home.ok()
    pid = home.pid()

    def outlives_its_timer():
        time.sleep(2.5)
        return not has_ended(pid)

    with Client(home.socket) as client:
        members = [{"handle": allocate(client, 1)}]
        client.call({"publish": {"name": b"kept", "members": members}})
        client.call({"publish": {"name": b"brief", "members": members, "transient": True}})
    assert outlives_its_timer()
    with Client(home.socket) as client:
        client.call({"remove": {"name": b"brief"}})
        token = client.call({"share": {"handle": allocate(client, 1)}}).token.encode()
    assert outlives_its_timer()

    lock = os.open(home.socket.parent, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)  # as a client does that is about to connect
    with Client(home.socket) as client:
        client.call({"attach": {"token": token, "handle": 1}})
    assert outlives_its_timer()
    os.close(lock)
    wait_until(lambda: has_ended(pid), "it exits")

    home.configure("")
    home.ok()
    with Client(home.socket) as client:
        assert [entry.name for entry in client.call({"list": {}}).entries] == ["kept"]


def test_transient_names_do_not_keep_a_daemon_that_no_one_can_reach(home):
    home.configure("idle-exit = 1")
    home.ok()
    with Client(home.socket) as client:
        pid, members = home.pid(), [{"handle": allocate(client, 1)}]
        client.call({"publish": {"name": b"brief", "members": members, "transient": True}})
    shutil.rmtree(home.socket.parent)  # as at logout
    wait_until(lambda: has_ended(pid), "it exits")


def test_every_client_gets_the_reason_that_it_could_not_start(home):
    home.configure("log-level = loud")
    for process in [home.start() for _ in range(10)]:
        complaint = process.communicate(timeout=PATIENCE)[1]
        assert "arrayd could not start: " in complaint
        assert ":3: 'log-level' is 'loud'" in complaint
    home.configure("")
    (home.folder / "state").touch()
    assert "Not a directory" in home.fails()


def test_a_directory_that_others_can_enter_is_not_trusted(home):
    home.socket.parent.mkdir()
    home.socket.parent.chmod(0o755)
    assert "is not private" in home.fails()


def test_a_library_on_its_own_looks_on_path(home):
    shutil.copy(BUILD / "lib/libarrayd.so.0", home.folder / "config")
    programs = home.folder / "programs"
    programs.mkdir()
    alone = {"LD_LIBRARY_PATH": str(home.folder / "config"), "PATH": str(programs)}
    assert "arrayd could not be started: No such file" in home.fails(**alone)

    (programs / "arrayd").write_text("#!/bin/sh\necho 'libuv.so.1: cannot open' >&2\n")
    (programs / "arrayd").chmod(0o755)
    assert "Its log ends: libuv.so.1: cannot open" in home.fails(**alone)

    (programs / "arrayd").unlink()
    (programs / "arrayd").symlink_to(ARRAYD)
    home.env |= alone
    home.ok()
