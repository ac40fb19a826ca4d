"""Starts the built programs. ARRAYD_BUILD_DIR says where they are (default: build/)."""

import json
import os
import re
import subprocess
import time
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("ARRAYD_BUILD_DIR", SOURCE / "build")).resolve()
ARRAYD = BUILD / "bin/arrayd"
ARRAYCTL = BUILD / "bin/arrayctl"
BACKEND = os.environ.get("ARRAYD_TEST_BACKEND", "cpu")
PATIENCE = 120  # seconds; only a hang takes this long
MIB = 1 << 20


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.005)


class Daemon:
    """An arrayd whose socket, state and log are in `folder`. Leaving `with` checks that it stops
    cleanly, which is also how a sanitizer's finding fails a test."""

    def __init__(self, folder, *options, device=BACKEND):
        self.socket = folder / "arrayd.sock"
        self.state = folder / "var/state"
        self._log = folder / f"log-{time.monotonic_ns()}"
        command = [ARRAYD, "--socket", self.socket, "--state-dir", self.state, "--device", device]
        with self._log.open("wb") as log:
            self.process = subprocess.Popen([*command, *options], stderr=log)
        wait_until(lambda: self.ready or self.process.poll() is not None, "arrayd starts or exits")

    @property
    def log(self):
        return self._log.read_text(errors="replace")

    @property
    def ready(self):
        return re.search(r"\bready\b", self.log) is not None

    def info(self):
        return json.loads(Arrayctl(self.socket).ok("info", "--json").stdout)

    def wait(self):
        try:
            return self.process.wait(PATIENCE)
        finally:
            self.process.kill()

    def __enter__(self):
        assert self.ready, self.log
        return self

    def __exit__(self, *_):
        self.process.terminate()
        assert self.wait() == 0, self.log


class Arrayctl:
    """Runs arrayctl in the current directory, against one socket."""

    def __init__(self, socket):
        self.env = os.environ | {"ARRAYD_SOCKET": str(socket)}

    def start(self, *args, **popen):
        return subprocess.Popen([ARRAYCTL, *map(str, args)], env=self.env, **popen)

    def run(self, *args, **run):
        defaults = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": PATIENCE}
        return subprocess.run([ARRAYCTL, *map(str, args)], env=self.env, **defaults | run)

    def ok(self, *args, **run):
        result = self.run(*args, **run)
        assert (result.returncode, result.stderr) == (0, b"")
        return result

    def fails(self, *args, status=1, **run):
        """Returns the complaint, which must be one line."""
        result = self.run(*args, **run)
        complaint = result.stderr.decode()
        assert result.returncode == status, complaint
        assert not result.stdout
        assert complaint.startswith("arrayctl: ")
        assert complaint.removesuffix("\n").isprintable(), complaint
        return complaint
