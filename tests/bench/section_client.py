"""What it costs to be a client, in C and in Python."""

import operator
import statistics
import time
from contextlib import ExitStack
from functools import partial

import numpy as np
from checks import check_close, check_equal
from programs import Child, Daemon, MemoryGauge, python
from report import NotMeasuredError, bytes_text, seconds_text
from section_ops import Bench
from sides import Side

STEPS = 100  # in each call of a side, of which there are up to 100 in a run
SWAP = np.eye(4, dtype=np.float32)[[1, 2, 0, 3]]


def in_c(what, limit, bench, name):
    (seconds,) = bench.daemon.figures([bench.daemon.program("client"), what])
    bench.report.at_most("client", name, seconds, limit)


def idle_client(bench, name):
    """The difference that many make, since one is below what nvidia-smi shows."""
    daemon, extra = bench.daemon, 2 if bench.run.smoke else 64
    gauge, pids, readings = MemoryGauge(bench.run.on_gpu), [daemon.pid], []
    with ExitStack() as stack:
        for count in (2, extra):
            for _ in range(count):
                child = stack.enter_context(Child([daemon.program("client"), "idle"]))
                child.send(0)
                child.receive()
                pids.append(child.pid)
            readings.append(gauge.read(pids))
    each = (readings[1] - readings[0]) / extra
    if bench.run.on_gpu:
        bench.report.at_most("idle", name, each, 1 << 20, bytes_text)
    else:
        bench.report.row(name, f"{bytes_text(each)}, in the client and the daemon", value=each)


class Unwaited(Side):
    """Starts with nothing queued, and does not wait at the end."""

    def __init__(self, library, step):
        x, first = library.hold(SWAP), library.hold(SWAP)

        def call():
            y = first
            for _ in range(STEPS):
                y = step(y, x)
            if library.send:
                library.send()  # or the next call would drop this one's work undone
            return y

        super().__init__(call, id, library.fetch)
        self._drain = partial(library.wait, None)

    def run(self, calls):
        self._drain()
        return super().run(calls)


def small_op(step, bench, name):
    expected = SWAP
    for _ in range(STEPS):
        expected = step(expected, SWAP)
    labels = [label for label in ("Python", "PyTorch") if label in bench.libraries]
    makers = {label: partial(Unwaited, bench.libraries[label], step) for label in labels}
    timings = bench.time(name, makers, lambda arrays, *_: check_equal(arrays[0], expected))
    seconds = {label: own / STEPS for label, (own, _) in timings.items()}
    text = "  ".join(f"{label} {seconds_text(own)}" for label, own in seconds.items())
    bench.report.row(name, text, seconds=seconds)
    ratio = seconds["PyTorch"] / seconds["Python"] if len(seconds) == 2 else None
    bench.report.at_least("python-call", name, ratio, "PyTorch", 2)


def python_start(bench, name):
    """The first run is left out, since it may compile the package."""
    command = python("first_result.py")
    runs = [bench.daemon.figures(command) for _ in range(2 if bench.run.smoke else 12)]
    seconds, added = map(statistics.median, zip(*runs[1:], strict=True))
    bench.report.at_most("python-start", name + ", median", seconds, 0.05)
    bench.report.at_most("python-memory", name + ", memory added", added, 10 << 20, bytes_text)


def first_use(bench, name):
    """The median over expressions that this daemon, whose state is new, has not met."""
    if not bench.run.on_gpu and not bench.run.smoke:
        raise NotMeasuredError("it needs a GPU")
    library, times = bench.libraries["Python"], []
    data = np.linspace(-1, 1, 1024, dtype=np.float32)
    x = library.hold(data)
    for curve in ("atan", "expm1", "sin", "sinh", "tanh"):
        library.wait(None)
        start = time.perf_counter()
        y = getattr(library.xp, curve)(x * x + 1) * x - x * 0.5
        library.wait(y)
        times.append(time.perf_counter() - start)
        check_close(library.fetch(y), getattr(np, curve)(data * data + 1) * data - data * 0.5)
    if bench.run.on_gpu:
        bench.report.at_most("kernels", name, statistics.median(times), 0.1)


ROWS = {
    "queued fill, CPU time per call": partial(in_c, "fill", 0.5e-6),
    "queued assign, CPU time per call": partial(in_c, "assign", 0.5e-6),
    "queued slice and release, CPU time per call": partial(in_c, "slice", 0.5e-6),
    "queued matmul and release, CPU time per call": partial(in_c, "matmul", 0.5e-6),
    "connect to first result, median": partial(in_c, "connect", 2e-3),
    "memory for one more idle client": idle_client,
    "Python's y = y + x on 4x4, not waited for": partial(small_op, operator.add),
    "Python's y = y @ x on 4x4, not waited for": partial(small_op, operator.matmul),
    "import arrayd to first result": python_start,
    "first use of a new expression": first_use,
}


def measure(run, report, section):
    with Daemon(run.build, run.device) as daemon:
        bench = Bench(run, report, daemon, section, peers=["torch"])
        for name, row in list(ROWS.items())[4 if run.smoke else 0 :]:
            if report.wants(name):
                with report.attempt(name):
                    row(bench, name)
