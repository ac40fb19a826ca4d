"""What the benchmarks share: a private daemon, libarrayd through ctypes, a timer and the table.

with Daemon(build, "cpu") as daemon, daemon.connect() as client:
    x = client.upload(data)
    ours = client.synced(lambda: client.op("sort", x, -1, ASCENDING))
    check_equal(ours().numpy(), np.sort(data))
    table.compare("sort", ours, "NumPy", lambda: np.sort(data), speedup=1)
"""

import ctypes
import math
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

DEVICE, HOST = 1, 2
ROW_MAJOR = 0
ASCENDING, DESCENDING = 0, 1
NONE = -(2**63)

_DTYPE_NAMES = (
    "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 "
    "float16 bfloat16 float32 float64 complex64 complex128"
)
DTYPES = {name: code for code, name in enumerate(_DTYPE_NAMES.split(), start=1)}


def dtype_code(dtype) -> int:
    return DTYPES[np.dtype(dtype).name]


class Shape(ctypes.Structure):
    _fields_ = (("rank", ctypes.c_int), ("dim", ctypes.c_int64 * 16))

    @classmethod
    def of(cls, dims):
        return cls(len(dims), tuple(dims))


class Scalar(ctypes.Structure):
    """An ad_scalar that holds a float."""

    _fields_ = (("dtype", ctypes.c_int), ("parts", ctypes.c_double * 2))

    @classmethod
    def of(cls, value):
        return cls(DTYPES["float64"], (value, 0))


class ConvOptions(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_int64 * 3) for name in ("stride", "dilation", "pad_low", "pad_high")),
        ("groups", ctypes.c_int64),
        ("flip", ctypes.c_bool),
        ("precision", ctypes.c_int),
    )

    @classmethod
    def of(cls, spatial_rank, stride, padding, groups=1):
        pads = (padding,) * spatial_rank
        return cls(stride=(stride,) * spatial_rank, pad_low=pads, pad_high=pads, groups=groups)


class Info(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_char * 32),
        ("backend", ctypes.c_char * 16),
        ("device", ctypes.c_char * 128),
        ("libraries", ctypes.c_char * 256),
        ("counters", ctypes.c_uint64 * 256),  # more than ad_info has
    )


class _Traits(ctypes.Structure):
    _fields_ = (("dtype", ctypes.c_int), ("placement", ctypes.c_int), ("shape", Shape))


class _Error(ctypes.Structure):
    _fields_ = (
        ("code", ctypes.c_int),
        ("op", ctypes.c_char * 24),
        ("operand", ctypes.c_int),
        ("operand_name", ctypes.c_char * 24),
        ("traits", _Traits * 2),
        ("message", ctypes.c_char * 200),
        ("fix", ctypes.c_int),
        ("hint", ctypes.c_char * 128),
        ("text", ctypes.c_char * 300),
    )


class ArraydError(Exception):
    pass


class PeerError(Exception):
    pass


class WrongAnswerError(Exception):
    pass


def call_c(function, result_type, *args):
    """Passes an int as 64 bits, which also serves a C int, and a NumPy array as its address."""

    def convert(arg):
        if isinstance(arg, np.ndarray):
            return ctypes.c_void_p(arg.ctypes.data)
        if isinstance(arg, int):
            return ctypes.c_int64(arg)
        return ctypes.c_double(arg) if isinstance(arg, float) else arg

    function.restype = result_type
    return function(*map(convert, args))


class Array:
    """A handle, released when the object goes. It can be passed to any C call."""

    def __init__(self, client, pointer):
        self.client = client
        self._as_parameter_ = ctypes.c_void_p(pointer)

    def __del__(self):
        if self.client.connected:
            self.client.call("release", None, self)

    @property
    def shape(self):
        shape = self.client.call("shape_of", Shape, self)
        return tuple(shape.dim[: shape.rank])

    @property
    def dtype(self):
        return np.dtype(list(DTYPES)[self.client.call("dtype_of", ctypes.c_int, self) - 1])

    def numpy(self):
        out = np.empty(self.shape, self.dtype)
        self.client.do("read", self, out, out.nbytes)
        return out


class Client:
    """A connection. Functions are named as in arrayd.h, without the prefix."""

    def __init__(self, library, socket):
        self.library = library
        self._as_parameter_ = ctypes.c_void_p(self.pointer("connect", bytes(socket)))
        self.connected = True

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.connected = False
        self.call("disconnect", ctypes.c_int, self)

    def call(self, name, result_type, *args):
        return call_c(getattr(self.library, "ad_" + name), result_type, *args)

    def _fail(self):
        raise ArraydError(self.call("last_error", ctypes.POINTER(_Error)).contents.text.decode())

    def do(self, name, *args):
        """Calls a function that returns an ad_status."""
        if self.call(name, ctypes.c_int, *args):
            self._fail()

    def pointer(self, name, *args):
        return self.call(name, ctypes.c_void_p, *args) or self._fail()

    def op(self, name, *args):
        """Calls a function that returns an array."""
        return Array(self, self.pointer(name, *args))

    def upload(self, data):
        data = np.asarray(data, order="C")
        shape = Shape.of(data.shape)
        return self.op("upload", self, dtype_code(data.dtype), shape, data, data.nbytes)

    def alloc(self, shape, dtype, placement=DEVICE):
        return self.op("alloc", self, dtype_code(dtype), Shape.of(shape), ROW_MAJOR, placement)

    def permute(self, x, axes):
        return self.op("permute", x, len(axes), (ctypes.c_int * len(axes))(*axes))

    def topk(self, x, k, axis=-1, direction=DESCENDING):
        results = ctypes.c_void_p(), ctypes.c_void_p()
        self.do("topk", x, k, axis, direction, *map(ctypes.byref, results))
        return tuple(Array(self, result.value) for result in results)

    def info(self):
        info = Info()
        self.do("get_info", self, ctypes.byref(info))
        return info

    def sync(self):
        self.do("sync", self)

    def synced(self, work):
        """Wraps `work` so that it returns only when the daemon has finished it."""

        def wrapped():
            result = work()
            self.sync()
            return result

        return wrapped


class Daemon:
    """Runs BUILD/bin/arrayd on a socket of its own. `device` is its --device."""

    START_SECONDS = 60

    def __init__(self, build, device):
        self.build = Path(build).resolve()
        self.library = ctypes.CDLL(str(self.build / "lib/libarrayd.so"))
        self._directory = tempfile.TemporaryDirectory(prefix="arrayd-bench-")
        self.directory = Path(self._directory.name)
        self.socket = self.directory / "socket"
        self._log = self.directory / "log"
        command = [self.build / "bin/arrayd", "--socket", self.socket, "--device", device]
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                [*command, "--state-dir", self.directory / "state"], stdout=log, stderr=log
            )

    def __enter__(self):
        deadline = time.monotonic() + self.START_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            try:
                with self.connect():
                    return self
            except ArraydError:
                time.sleep(0.02)
        log = self._log.read_text().strip()
        self.__exit__()
        raise ArraydError(f"the daemon did not start: {log}")

    def __exit__(self, *exception):
        self._process.terminate()
        self._process.wait()
        self._directory.cleanup()

    def connect(self):
        return Client(self.library, self.socket)


def check_equal(actual, expected):
    if actual.dtype != expected.dtype or not np.array_equal(actual, expected, equal_nan=True):
        raise WrongAnswerError("the result differs from the peer's")


def check_close(actual, expected, tolerance=1e-4):
    """`tolerance` is relative to the largest expected magnitude. A NaN fails."""
    if actual.shape != expected.shape:
        raise WrongAnswerError(f"the shape is {actual.shape}, not {expected.shape}")
    error = np.abs(actual - expected).max() / np.abs(expected).max()
    if not error <= tolerance:
        raise WrongAnswerError(f"the result is off by {error:.2g} of the peer's largest value")


def best_seconds(work: Callable[[], object], budget=0.3, min_runs=3) -> float:
    """The shortest of several runs, each of which also frees its result."""
    best, runs, deadline = math.inf, 0, time.perf_counter() + budget
    while runs < min_runs or time.perf_counter() < deadline:
        start = time.perf_counter()
        work()
        best = min(best, time.perf_counter() - start)
        runs += 1
    return best


def shape_text(shape):
    return "x".join(map(str, shape))


def seconds_text(seconds):
    scale, unit = (1e6, "us") if seconds < 1e-3 else (1e3, "ms") if seconds < 1 else (1, "s")
    return f"{seconds * scale:.3g} {unit}"


class Table:
    """Prints each row as it is measured. A ratio above 1 means that arrayd is the faster."""

    # OpenBLAS's threads spin for a while after a call, which would slow whoever is timed next.
    SETTLE_SECONDS = 0.15

    def __init__(self, match=""):
        self.match = match
        self.counts = {"met": 0, "MISSED": 0, "skipped": 0, "FAILED": 0}

    def attempt(self, name, measure):
        """Calls measure(name) if the name matches. If that fails, says so and carries on."""
        if self.match not in name:
            return
        try:
            measure(name)
        except (ArraydError, PeerError, WrongAnswerError, subprocess.CalledProcessError) as error:
            self.counts["FAILED"] += 1
            self._print(name, "", "", "", "", f"FAILED: {error}")

    def _print(self, *cells):
        print("{:<58} {:>9}  {:<22} {:>7} {:>9}  {}".format(*cells).rstrip(), flush=True)

    def _verdict(self, met):
        verdict = "met" if met else "MISSED"
        self.counts[verdict] += 1
        return verdict

    def section(self, title):
        print()
        self._print(title, "arrayd", "peer", "ratio", "target", "")

    def ratio(self, name, seconds, peer, peer_seconds, speedup):
        """The target is `speedup` times the peer's speed, or None for a row that has none."""
        ratio = peer_seconds / seconds
        target = (
            ("", "") if speedup is None else (f"{speedup:.2f}x", self._verdict(ratio >= speedup))
        )
        peer_text = f"{seconds_text(peer_seconds)} {peer}"
        self._print(name, seconds_text(seconds), peer_text, f"{ratio:.2f}x", *target)

    def compare(self, name, ours, peer, theirs, speedup):
        """Times both, in turns so that they meet the same load. Check their answers first."""
        best = [math.inf, math.inf]
        for side, work in [(0, ours), (1, theirs)] * 2:
            time.sleep(self.SETTLE_SECONDS if side == 0 else 0)
            best[side] = min(best[side], best_seconds(work, budget=0.15, min_runs=2))
        self.ratio(name, best[0], peer, best[1], speedup)

    def limit(self, name, seconds, limit):
        verdict = self._verdict(seconds < limit)
        self._print(name, seconds_text(seconds), "", "", f"< {seconds_text(limit)}", verdict)

    def skip(self, name, reason):
        self.counts["skipped"] += 1
        self._print(name, "", "", "", "", f"skipped: {reason}")

    def summary(self):
        print("\n" + ", ".join(f"{count} {word.lower()}" for word, count in self.counts.items()))
