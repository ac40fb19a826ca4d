"""arrayctl doctor, on a sound daemon and on each kind of trouble that can be staged."""

import os
import re
import socket
import subprocess
import threading
from contextlib import suppress

import pytest
from harness import BUILD, Arrayctl, Daemon, fake_library
from raw_client import Frame, Reply, enum_name, framed

OP_CODES = Frame.DESCRIPTOR.file.enum_types_by_name["OpCode"].values


def examine(arrayctl, *options, status=1, **run):
    result = arrayctl.run("doctor", *options, **run)
    text = result.stdout.decode()
    assert (result.returncode, result.stderr) == (status, b""), text
    assert not re.search(r"^FAIL.*\n(?! +fix: \S)", text, re.MULTILINE), "a failure has no fix"
    return text


def failures(text):
    return re.findall(r"^FAIL +(.*\n.*)", text, re.MULTILINE)


def frames(source):
    """Yields each frame that arrives, with the descriptors that came along."""
    pending, descriptors = b"", []
    while True:
        size = 4 + int.from_bytes(pending[:4], "little")
        if len(pending) >= size:
            yield pending[4:size], descriptors
            pending, descriptors = pending[size:], []
            continue
        part, more, _, _ = socket.recv_fds(source, 1 << 20, 1)
        if not part:
            return
        pending, descriptors = pending + part, descriptors + more


class Relay:
    """Stands between doctor and the daemon. It notes which ops run on which side, and lets
    `tamper(reply, ops)` change a reply, given the ops of a device connection so far."""

    def __init__(self, path, daemon, tamper=None):
        self.path, self.daemon, self.tamper = path, daemon, tamper
        self.ops = {"HOST": set(), "DEVICE": set()}
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(str(path))
        self.listener.listen()
        self.thread = threading.Thread(target=self._serve)

    def __enter__(self):
        self.thread.start()
        return self

    def __exit__(self, *_):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.thread.join()

    def _serve(self):
        with suppress(OSError), self.listener:
            while True:
                with self.listener.accept()[0] as near, socket.socket(socket.AF_UNIX) as far:
                    far.connect(str(self.daemon.socket))
                    self._relay(near, far)

    def _relay(self, near, far):
        side, ops, replies = None, [], frames(far)
        for payload, _ in frames(near):
            frame = Frame.FromString(payload)
            for op in (r.op for r in [*frame.queued, frame.call] if r.HasField("op")):
                if not side:  # a connection's first op makes an array from nothing
                    side = enum_name("Placement", getattr(op, op.WhichOneof("params")).placement)
                ops.append(enum_name("OpCode", op.code))
                self.ops[side].add(ops[-1])
            far.sendall(framed(payload))
            if not frame.HasField("call"):
                continue
            answer, descriptors = next(replies)
            reply = Reply.FromString(answer)
            if self.tamper:
                self.tamper(reply, ops if side == "DEVICE" else [])
            socket.send_fds(near, [framed(reply.SerializeToString())], descriptors)
            for descriptor in descriptors:
                os.close(descriptor)


@pytest.mark.backend
def test_every_op_has_a_case_and_a_sound_daemon_passes(daemon, folder):
    with Relay(folder / "relay", daemon) as relay:
        text = examine(Arrayctl(relay.path), "--verbose", status=0)
    every_op = {enum_name("OpCode", code.number) for code in OP_CODES if code.number}
    assert every_op - relay.ops["DEVICE"] == set(), "add cases in client/cli/doctor"
    assert every_op - relay.ops["HOST"] == {"SNAPSHOT"}  # which only graphs use
    assert re.search(r"^ok +ops +(\d+) of \1 cases", text, re.MULTILINE)
    assert re.search(r"^ok +conv +\d+ elements of float32 agree", text, re.MULTILINE)


@pytest.mark.parametrize(
    ("op", "byte", "complaint"),
    [
        ("CONV", 5, "element 1 is .* on the device and .* on the host"),  # as TF32 would
        ("ARANGE", 17, "element 2 differs"),
    ],
)
def test_a_wrong_result_is_found(daemon, folder, op, byte, complaint):
    def spoil(reply, ops):
        if ops[-1:] == [op] and reply.data:
            data = bytearray(reply.data)
            data[byte] ^= 0x20
            reply.data = bytes(data)

    with Relay(folder / "relay", daemon, spoil) as relay:
        (failure,) = failures(examine(Arrayctl(relay.path)))
    assert re.match(f"{op.lower()} +{complaint}", failure)


def test_a_device_fault_ends_the_cases(daemon, folder):
    def fault(reply, ops):
        if "FLIP" in ops:
            reply.error.code = "CODE_DEVICE_FAULT"

    with Relay(folder / "relay", daemon, fault) as relay:
        text = examine(Arrayctl(relay.path))
    (failure,) = failures(text)
    assert "Xid" in failure
    assert "the rest were not run" in text
    assert "CONV" not in relay.ops["DEVICE"]


def test_a_library_that_the_daemon_lacks_is_a_failure(daemon, folder):
    def lack(reply, _):
        if reply.HasField("info"):
            reply.info.libraries = "CUDA 13.0, no conv: cuDNN 9 \x1b[2Jdid not load."

    with Relay(folder / "relay", daemon, lack) as relay:
        (failure,) = failures(examine(Arrayctl(relay.path)))
    assert "cuDNN 9 \\x1b[2Jdid not load" in failure


def test_a_quota_is_explained(folder):
    with Daemon(folder, "--user-quota=200K") as daemon:
        assert all("QUOTA_EXCEEDED" in f for f in failures(examine(Arrayctl(daemon.socket))))


def test_trouble_with_the_socket(folder):
    (folder / "file").touch()
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(folder / "stale"))
    for name, cause in [
        ("absent", "No such file"),
        ("file", "not a socket"),
        ("stale", "Connection refused"),
        ("x" * 200, "too long"),
    ]:
        text = examine(Arrayctl(folder / name))
        assert cause in failures(text)[0]
        assert "not run, because no daemon answers" in text


def test_a_socket_that_this_user_may_not_use(folder):
    with socket.socket(socket.AF_UNIX) as closed:
        closed.bind(str(folder / "closed"))
    (folder / "closed").chmod(0o060)
    command = [BUILD / "bin/arrayctl", "doctor", "--socket", folder / "closed"]
    if os.geteuid() == 0:
        command[:0] = ["setpriv", "--bounding-set=-dac_override"]
    failure = failures(subprocess.run(command, capture_output=True, text=True).stdout)[0]
    assert "may not connect: mode 0060" in failure
    assert "usermod -aG" in failure


@pytest.mark.parametrize(
    ("version", "start", "expected"),
    [
        (12040, 0, r"FAIL +driver .*supports CUDA 12\.4.*\n.*580 or later"),
        (13010, 803, r"ok +driver .*supports CUDA 13\.1.*\nFAIL.*error 803\n.*Reboot"),
        (0, 34, r"FAIL +driver .*error 34\n.*stubs"),
    ],
)
def test_the_driver_and_libraries_are_examined_with_no_daemon(folder, version, start, expected):
    driver = f"int cuDriverGetVersion(int *v) {{ *v = {version}; return 0; }}"
    fake_library(folder, "libcuda.so.1", f"{driver} int cuInit(int f) {{ return {start}; }}")
    fake_library(folder, "libcudnn_graph.so.9", "long cudnnGetVersion(void) { return 90701; }")
    fake_library(folder, "libnvrtc.so.13", "int nothing;")
    arrayctl = Arrayctl(folder / "absent")
    arrayctl.env["LD_LIBRARY_PATH"] = str(folder)
    text = examine(arrayctl, "--cuda")
    assert re.search(expected, text), text
    assert re.search(rf"ok +cuDNN +9\.7, {folder}", text)
    assert re.search(r"FAIL +NVRTC .*\n.*cuda-nvrtc-13-0", text)
