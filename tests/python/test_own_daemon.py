"""The per-user daemon that the library starts on demand."""

import fcntl
import json
import os
import shutil
import signal
import socket
import struct
import subprocess
import time
from pathlib import Path

import pytest
from harness import ARRAYCTL, ARRAYD, BUILD, PATIENCE, wait_until
from raw_client import Client
from supervisor import allocate

pytestmark = pytest.mark.skipif(
    os.path.exists("/run/arrayd/gpu0.sock"), reason="this machine has a system daemon"
)


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


class Home:
    """A user's folders, all under the test's own."""

    def __init__(self, folder):
        self.folder = folder
        self.socket = folder / "arrayd/gpu0.sock"
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("ARRAYD_")} | {
            "XDG_RUNTIME_DIR": str(folder),
            "XDG_STATE_HOME": str(folder / "state"),
            "XDG_CONFIG_HOME": str(folder / "config"),
        }
        (folder / "config/arrayd").mkdir(parents=True)
        self.configure("")

    def configure(self, text):
        (self.folder / "config/arrayd/arrayd.conf").write_text(f"[daemon]\ndevice = cpu\n{text}\n")

    def start(self, *command, **env):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(
            command or [ARRAYCTL, "info", "--json"], env=self.env | env, **pipes
        )

    def ok(self, *command):
        out, complaint = (process := self.start(*command)).communicate(timeout=PATIENCE)
        assert (process.returncode, complaint) == (0, "")
        return out

    def fails(self, *command, **env):
        out, complaint = (process := self.start(*command, **env)).communicate(timeout=PATIENCE)
        assert (process.returncode, out, complaint.count("\n")) == (1, "", 1), complaint
        return complaint

    @property
    def log(self):
        return self.socket.with_suffix(".log").read_text()

    def pid(self):
        """Of the daemon that answers, or None. SO_PEERCRED would name the socket's maker."""
        with socket.socket(socket.AF_UNIX) as link:
            link.settimeout(PATIENCE)
            link.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
            try:
                link.connect(str(self.socket))
                link.sendall(b"\x01\0\0\0\xff")  # not a Frame, so it is answered
                ancillary = link.recvmsg(1, 64)[1]
            except (FileNotFoundError, ConnectionError):
                return None
        return struct.unpack("3i", ancillary[0][2])[0] if ancillary else None

    def stop(self, how=signal.SIGTERM):
        if pid := self.pid():
            os.kill(pid, how)
            wait_until(lambda: has_ended(pid), "the daemon ends")


@pytest.fixture
def home(folder):
    made = Home(folder)
    yield made
    made.stop()
    if made.socket.with_suffix(".log").exists():
        assert "Sanitizer" not in made.log
        assert "runtime error" not in made.log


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
