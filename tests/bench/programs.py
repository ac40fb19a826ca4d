"""The processes that a run starts: a private daemon, its clients, and NVIDIA's MPS."""

import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
from report import NotMeasuredError

HERE = Path(__file__).resolve().parent
PATIENCE = 150  # seconds; only a hang takes this long


class ProgramError(Exception):
    pass


def python(script, *arguments):
    return [sys.executable, HERE / script, *arguments]


def output_of(command, **options):
    words = list(map(str, command))
    done = subprocess.run(words, capture_output=True, timeout=PATIENCE, **options)
    if done.returncode:
        raise ProgramError(
            f"{Path(words[0]).name}: {last_line(done.stderr.decode(), done.returncode)}"
        )
    return done.stdout


def last_line(complaint, status):
    return (complaint.strip().splitlines() or [f"exit status {status}"])[-1]


class Child:
    """A process that answers each number that it is sent, and ends when its stdin does."""

    def __init__(self, command, **options):
        self._complaints = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        self.started = time.monotonic()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self._complaints}
        self._process = subprocess.Popen(list(map(str, command)), **pipes, **options)
        self.pid = self._process.pid

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        with self._complaints, self._process:
            self._process.kill()

    def _fail(self):
        status = self._process.wait(PATIENCE)
        self._complaints.seek(0)
        raise ProgramError(last_line(self._complaints.read(), status))

    def send(self, number):
        try:
            os.write(self._process.stdin.fileno(), f"{number}\n".encode())
        except BrokenPipeError:
            self._fail()

    def receive(self, patience=PATIENCE):
        watchdog = threading.Timer(patience, self._process.kill)
        watchdog.start()
        try:
            return float(self._process.stdout.readline() or self._fail())
        finally:
            watchdog.cancel()

    def read(self, count):
        return self._process.stdout.read(count)

    def hang_up(self):
        self._process.stdin.close()

    def finish(self):
        self.hang_up()
        if self._process.wait(PATIENCE):
            self._fail()


class Daemon:
    """Runs BUILD/bin/arrayd in a new folder, and leads this process and its children to it."""

    def __init__(self, build, device):
        self.build, self._device = build, device

    def __enter__(self):
        with ExitStack() as stack:
            self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="arrayd-")))
            self.socket = self.folder / "socket"
            os.environ["ARRAYD_SOCKET"] = str(self.socket)
            command = [self.build / "bin/arrayd", "--socket", self.socket, "--device", self._device]
            log = self.folder / "log"
            with log.open("w") as file:
                process = subprocess.Popen(
                    [*command, "--state-dir", self.folder / "state"], stderr=file
                )
            stack.enter_context(process)
            stack.callback(process.kill)
            self._process, self._log, self.pid = process, log, process.pid
            deadline = time.monotonic() + PATIENCE
            while "ready" not in log.read_text():
                if process.poll() is not None or time.monotonic() > deadline:
                    raise ProgramError(f"arrayd: {last_line(log.read_text(), process.poll())}")
                time.sleep(0.01)
            self._stop = stack.pop_all()
        return self

    def __exit__(self, *exception):
        with self._stop:
            self._process.terminate()
            if status := self._process.wait(PATIENCE):
                raise ProgramError(f"arrayd: {last_line(self._log.read_text(), status)}")

    def arrayctl(self, *words):
        return output_of([self.build / "bin/arrayctl", *words])

    def info(self):
        return json.loads(self.arrayctl("info", "--json"))

    def save(self, data, name="array"):
        path = self.folder / f"{name}.npy"
        np.save(path, data)
        return path

    def publish(self, number, path, on_host=False):
        """Under the name that open_numbered() in common.h opens."""
        self.arrayctl("put", "--transient", *["--host"] * on_host, f"array-{number}", path)

    def get(self, name):
        """Through a pipe, which spares the disk."""
        return np.load(io.BytesIO(self.arrayctl("get", name, "-")))

    def figures(self, command):
        """Runs a client that prints numbers."""
        return list(map(float, output_of(command).split()))

    def program(self, name):
        return self.build / "tests/bin" / f"bench_{name}"


@contextmanager
def mps():
    """A private MPS daemon. Gives its clients' environment, and a test of whether any used it."""
    control = shutil.which("nvidia-cuda-mps-control")
    if not control:
        raise NotMeasuredError("MPS is not installed")
    with tempfile.TemporaryDirectory(prefix="mps-") as folder:
        env = {"CUDA_MPS_PIPE_DIRECTORY": folder, "CUDA_MPS_LOG_DIRECTORY": folder}

        def tell(command):
            return output_of([control], input=f"{command}\n".encode(), env=os.environ | env)

        # The daemon would hold a captured output open for as long as it runs.
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "timeout": PATIENCE}
        subprocess.run([control, "-d"], env=os.environ | env, check=True, **quiet)
        try:
            yield env, lambda: bool(tell("get_server_list").strip())
        finally:
            tell("quit")


def host_memory(pids):
    """In bytes. PSS counts a page once between the processes that share it."""
    lines = "".join(Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in pids).splitlines()
    return 1024 * sum(int(line.split()[1]) for line in lines if line.startswith("Pss:"))


def gpu_memory():
    """In bytes, for the whole machine, since a container cannot see that of one process."""
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    return int(np.array(output_of(query).split(), int).sum()) << 20


class MemoryGauge:
    """The memory of processes that start after it is made: the GPU's, or without one the host's."""

    def __init__(self, on_gpu):
        self._before = gpu_memory() if on_gpu else None

    def read(self, pids):
        return host_memory(pids) if self._before is None else gpu_memory() - self._before
