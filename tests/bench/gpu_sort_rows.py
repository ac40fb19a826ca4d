"""The GPU's sorts and top-k beside PyTorch, CuPy, JAX and CUB. Every side is timed on the host,
over a few queued calls and one wait, and every side's answer is checked.

Run by itself with a build directory, this file makes a dry run: the same rows at a small size, on
the CPU back end, against NumPy and, if it is installed, JAX. Its times say nothing about a GPU.
"""

import ctypes
import os
import sys
from functools import cached_property, partial
from pathlib import Path

import gpu_sort_peers as peers
import numpy as np
from gpu_rows import WITHIN_5_PERCENT, Cuda, random
from harness import (
    ASCENDING,
    Array,
    Daemon,
    Scalar,
    Table,
    WrongAnswerError,
    best_seconds,
    check_equal,
    shape_text,
)

ELEMENTS = 1 << 26
CALLS = 4  # to a wait
NEAR_FLOOR = 1.25  # this close to one read and one write also meets a target of 2x
ABS, SUBTRACT, LESS = 2, 12, 25  # ad_function


def seconds_per_call(queue, finish):
    def batch():
        for _ in range(CALLS - 1):
            queue()
        finish(queue())

    return best_seconds(batch, budget=0.05, min_runs=2) / CALLS


def time_peer(peer, task, k, expected):
    times = {}
    for label, work, download in peer.ways(task, k):
        result = work()
        peer.finish(result)
        if not np.array_equal(download(result), expected):
            raise WrongAnswerError(f"{label} gave another answer")
        times[label] = seconds_per_call(work, peer.finish)
    return times


def check_order(data, order):
    """Pairs of value and position that strictly increase are a stable sort, and repeat nothing."""
    if order.shape != data.shape or order.min() < 0 or order.max() >= data.shape[1]:
        raise WrongAnswerError("a position is outside its row")
    values = np.take_along_axis(data, order, -1)
    ties_in_order = (values[:, :-1] == values[:, 1:]) & (order[:, :-1] < order[:, 1:])
    if not ((values[:, :-1] < values[:, 1:]) | ties_in_order).all():
        raise WrongAnswerError("the order is not that of a stable sort")


def largest_positions(data, k):
    rows, columns = np.nonzero(data >= np.partition(data, -k)[:, [-k]])
    ranked = columns[np.lexsort((columns, -data[rows, columns], rows))]
    return ranked[np.searchsorted(rows, np.arange(len(data)))[:, None] + np.arange(k)]


class Comparator:
    """An ad_expr over one operand. `build` takes this object and the two elements."""

    def __init__(self, client, build):
        self.client = client
        self._as_parameter_ = ctypes.c_void_p(client.pointer("expr_new"))
        build(self, self.term("left", 0), self.term("right", 0))

    def __del__(self):
        self.client.call("expr_free", None, self)

    def term(self, kind, *args):
        return self.client.call("expr_" + kind, ctypes.c_int, self, *args)

    def sort(self, x):
        result = ctypes.c_void_p()
        operands = ctypes.byref(x._as_parameter_)
        self.client.do("sort_by", 1, operands, self, -1, ASCENDING, ctypes.byref(result))
        return Array(self.client, result.value)


def by_magnitude(e, a, b):
    e.term("binary", LESS, e.term("unary", ABS, a), e.term("unary", ABS, b))


def by_difference(e, a, b):
    e.term("binary", LESS, e.term("binary", SUBTRACT, a, b), e.term("constant", Scalar.of(0)))


class Bench:
    def __init__(self, table, client, elements, peer_makers, cuda=None):
        self.table, self.client, self.elements = table, client, elements
        self.peer_makers, self.cuda = peer_makers, cuda

    @cached_property
    def pool(self):
        """Adding 0 turns -0 into 0, which not every peer ties with it."""
        return random((self.elements,)) + np.float32(0)

    @cached_property
    def seconds_per_byte(self):
        """Of a copy on the device, counting the bytes read and the bytes written."""
        if not self.cuda:
            copy = partial(np.copyto, np.empty_like(self.pool), self.pool)
            return best_seconds(copy) / (2 * self.pool.nbytes)
        cuda, nbytes = self.cuda, self.pool.nbytes
        args = cuda.alloc(nbytes), cuda.upload(self.pool), nbytes, cuda.INFER_DIRECTION, None
        copy = partial(cuda.do, "cudaMemcpyAsync", *args)
        return seconds_per_call(copy, lambda _: cuda.do("cudaDeviceSynchronize")) / (2 * nbytes)

    def rows(self, length):
        length = min(length, self.elements)
        return self.pool[: self.elements // length * length].reshape(-1, length)

    def ours(self, work):
        return seconds_per_call(work, lambda _: self.client.sync())

    def theirs(self, task, data, expected, k=0):
        times = {}
        for make_peer in self.peer_makers:
            try:
                times |= time_peer(make_peer(data), task, k, expected)
            except (ImportError, RuntimeError) as error:  # the other peers are still worth timing
                self.table.skip("a peer, in the next row", repr(error)[:200])
            finally:
                if self.cuda:
                    self.cuda.free_all()
        return times

    def report(self, name, seconds, times, speedup, moved_bytes):
        """Holds arrayd against the fastest peer, and lists the rest and the floor below."""
        floor = moved_bytes * self.seconds_per_byte
        fastest = min(times, key=times.get)
        if speedup == 2 and times[fastest] < 2 * seconds <= 2 * NEAR_FLOOR * floor:
            self.table.ratio(name, seconds, "floor", floor, 1 / NEAR_FLOOR)
        else:
            self.table.ratio(name, seconds, fastest, times.pop(fastest), speedup)
            times["floor"] = floor
        for label, peer_seconds in times.items():
            self.table.ratio("", seconds, label, peer_seconds, None)

    def sort(self, task, length, speedup, name):
        data = self.rows(length)
        work = partial(self.client.op, task, self.client.upload(data), -1, ASCENDING)
        result = work().numpy()
        if task == "argsort":
            check_order(data, result)
        else:
            check_equal(result, np.sort(data))
        times = self.theirs(task, data, result)
        self.report(name, self.ours(work), times, speedup, data.nbytes + result.nbytes)

    def topk(self, length, k, name):
        data = self.rows(length)
        work = partial(self.client.topk, self.client.upload(data), k)
        values, positions = (result.numpy() for result in work())
        check_equal(positions, largest_positions(data, k))
        check_equal(values, np.take_along_axis(data, positions, -1))
        times = self.theirs("topk", data, values, k)
        self.report(name, self.ours(work), times, 2, data.nbytes + values.nbytes + positions.nbytes)

    def keyed_comparator(self, length, name):
        data = self.rows(length)
        x = self.client.upload(data)
        work = partial(Comparator(self.client, by_magnitude).sort, x)
        order = self.client.op("argsort", self.client.upload(np.abs(data)), -1, ASCENDING).numpy()
        check_order(np.abs(data), order)
        check_equal(work().numpy(), np.take_along_axis(data, order, -1))
        plain = self.ours(partial(self.client.op, "argsort", x, -1, ASCENDING))
        self.report(name, self.ours(work), {"own argsort": plain}, 1 / 1.5, 2 * data.nbytes)

    def other_comparator(self, length, name):
        data = self.rows(length)
        work = partial(Comparator(self.client, by_difference).sort, self.client.upload(data))
        result = work().numpy()
        check_equal(result, np.sort(data))
        times, seconds = self.theirs("comparator", data, result), self.ours(work)
        # The target is about CUB's device-wide calls. A kernel of one's own is shown beside them.
        own_kernel = times.pop("CUB block_merge", None)
        self.report(name, seconds, times, 1 / 2, 2 * data.nbytes)
        if own_kernel:
            self.table.ratio("", seconds, "CUB block_merge", own_kernel, None)


def row(title, length, method, *args):
    return f"{title} {shape_text((ELEMENTS // length, length))}", method, args


ROWS = (
    *(
        row(task, length, Bench.sort, task, length, 2)
        for length in (32, 50, 128, 300, 1000, 1025, 2048, 3000, 4096)
        for task in ("sort", "argsort")
    ),
    *(
        row(f"top {k} of", length, Bench.topk, length, k)
        for length, k in ((256, 8), (131072, 64), (ELEMENTS, 100))
    ),
    *(
        row(task, length, Bench.sort, task, length, speedup)
        for length, speedup in ((ELEMENTS, WITHIN_5_PERCENT), (10000, None), (131072, None))
        for task in ("sort", "argsort")
    ),
    *(row("sort by |a| < |b|", n, Bench.keyed_comparator, n) for n in (1024, ELEMENTS)),
    *(row("sort by a - b < 0", n, Bench.other_comparator, n) for n in (256, 1000, 4096)),
)
TITLE = "CUDA back end, sort and top-k (float32)"


def measure_rows(bench):
    for name, method, args in ROWS:
        bench.table.attempt(name, partial(method, bench, *args))


def measure(build, table):
    table.section(TITLE)
    path = build / "lib/libbench_sort_cub.so"
    cuda = Cuda(path.resolve()) if path.exists() else None
    if not cuda or not cuda.has_gpu():
        for name, *_ in ROWS:
            table.attempt(
                name, partial(table.skip, reason="no GPU" if cuda else "built without CUDA")
            )
        return

    # Left to itself, JAX takes most of the GPU's memory, or quietly runs on the CPU.
    os.environ.update(XLA_PYTHON_CLIENT_PREALLOCATE="false", JAX_PLATFORMS="cuda")
    frameworks, missing = peers.installed_frameworks()
    for module in missing:
        table.skip(f"every comparison with {module}", "not installed")
    with Daemon(build, "cuda") as daemon, daemon.connect() as client:
        measure_rows(Bench(table, client, ELEMENTS, [partial(peers.Cub, cuda), *frameworks], cuda))


def dry_run(build):
    table = Table()
    table.section("Dry run on the CPU, with fewer rows than the names say")
    makers = [peers.NumPy, *({peers.Jax} & set(peers.installed_frameworks()[0]))]
    with Daemon(build, "cpu") as daemon, daemon.connect() as client:
        measure_rows(Bench(table, client, 1 << 18, makers))
    return table.counts["FAILED"]


if __name__ == "__main__":
    sys.exit(dry_run(Path(sys.argv[1])))
