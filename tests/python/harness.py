"""Starts the built programs. ARRAYD_BUILD_DIR says where they are (default: build/)."""

import json
import os
import re
import signal
import socket
import struct
import subprocess
import time
from pathlib import Path

import pytest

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


def machine_with_a_gpu(folder):
    """The start of a command that sees an NVIDIA GPU on its PCI bus."""
    device = folder / "bus/pci/devices/0000:01:00.0"
    device.mkdir(parents=True)
    (device / "vendor").write_text("0x10de\n")
    (device / "class").write_text("0x030200\n")
    mount = f'mount --bind {folder}/bus /sys/bus && exec "$@"'
    machine = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh"]
    if Path("/dev/nvidiactl").exists() or subprocess.run([*machine, "true"]).returncode != 0:
        pytest.skip("this needs a mount namespace, on a machine with no driver")
    return machine


class Daemon:
    """An arrayd whose socket, state and log are in `folder`. Leaving `with` checks that it stops
    cleanly, which is also how a sanitizer's finding fails a test."""

    def __init__(self, folder, *options, device=BACKEND):
        self.socket = folder / "arrayd.sock"
        self.state = folder / "var/state"
        self._log = folder / f"log-{time.monotonic_ns()}"
        env = {k: v for k, v in os.environ.items() if k != "LSAN_OPTIONS"}  # it may leak nothing
        if device == "deferred":  # it stands in for the CUDA module
            device, env["LD_LIBRARY_PATH"] = "cuda", str(BUILD / "tests/deferred")
        command = [ARRAYD, "--socket", self.socket, "--state-dir", self.state, "--device", device]
        with self._log.open("wb") as log:
            self.process = subprocess.Popen([*command, *options], stderr=log, env=env)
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


def fake_library(folder, name, source):
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", folder / name]
    subprocess.run(command, input=source, text=True, check=True)


def from_the_hub(model, file):
    from huggingface_hub import errors, hf_hub_download

    try:
        return hf_hub_download(model, file)
    except (errors.LocalEntryNotFoundError, errors.HfHubHTTPError) as error:
        pytest.skip(f"the Hugging Face hub cannot be reached: {error}")
