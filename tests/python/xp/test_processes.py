"""Arrays under fork, multiprocessing, pickle and copy."""

import copy
import pickle

import arrayd as xp
import pytest
from harness import Daemon
from subprocesses import run_python

DTYPES = [*xp.__array_namespace_info__().dtypes().values(), xp.float16, xp.bfloat16]
methods = pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])

WORKERS = """
import concurrent.futures, multiprocessing, os, pickle, sys, threading
import arrayd as xp

def double_in_place(x):
    x *= 2
    return x + xp.ones(1, dtype=x.dtype, device=x.device)

def add_to_default(x):
    return x + xp.ones(1, dtype=x.dtype), x.read_only

def send_and_exit(queue, pipe):
    pipe.send(xp.arange(3, device="host"))
    queue.put({"x": xp.arange(1 << 18)[::-1]})

def values(x):
    return [int(x[i]) for i in range(x.size)]

if __name__ == "__main__":
    context = multiprocessing.get_context(sys.argv[1])
"""


@pytest.fixture
def run(daemon, tmp_path):
    def run(main, *arguments):
        script = tmp_path / "workers.py"
        script.write_text(WORKERS + main)
        return run_python(script, daemon.socket, *arguments)

    return run


@methods
def test_arrays_cross_pools_queues_and_pipes_without_a_copy(run, method, folder):
    main = """
    queue, (near, far) = context.Queue(), context.Pipe()
    sender = context.Process(target=send_and_exit, args=(queue, far))
    sender.start()
    sender.join()  # before this process has connected
    x, y = queue.get()["x"], near.recv()
    assert int(x[0]) == 2**18 - 1
    assert values(y + xp.ones(1, dtype=y.dtype, device="host")) == [1, 2, 3]

    with context.Pool(1) as pool:
        for device in ["device", "host", xp.connect(sys.argv[2])]:
            x = xp.arange(4, device=device)
            result = pool.apply(double_in_place, (x[::-2],))
            assert (values(x), values(result + x[:2])) == ([0, 2, 2, 6], [7, 5])
        result, read_only = pool.apply(add_to_default, (xp.attach(xp.share(xp.arange(2))),))
        assert (values(result), read_only) == ([1, 2], True)

    rows = xp.reshape(xp.arange(6), (3, 2))
    with concurrent.futures.ProcessPoolExecutor(1, context) as executor:
        results = list(executor.map(double_in_place, xp.unstack(rows)))
    assert [values(r) for r in results] == [[1, 3], [5, 7], [9, 11]]
    assert int(xp.sum(rows)) == 30
"""
    with Daemon(folder) as other:
        run(main, method, other.socket)


def test_a_child_inherits_arrays_and_graphs_while_threads_are_in_calls(run):
    run(
        """
    x, host = xp.arange(3), xp.zeros(1, dtype=xp.int64, device="host")
    traced = xp.graph(lambda v: v + x)
    frozen, stop = traced.record(x), threading.Event()

    def work():
        while not stop.is_set():
            assert int(xp.sum(traced(x))) == 6

    threads = [threading.Thread(target=work) for _ in range(3)]
    [thread.start() for thread in threads]
    for n in range(15):
        if (pid := os.fork()) == 0:
            x += 1
            host += 1
            os._exit((values(frozen(x)), values(traced(x))) != ([1, 3, 5], [2, 4, 6]))
        assert os.waitpid(pid, 0)[1] == 0
    stop.set()
    [thread.join() for thread in threads]
    assert (values(x), values(host)) == ([0, 1, 2], [15])
""",
        "fork",
    )


@pytest.mark.parametrize("device", ["device", "host"])
@pytest.mark.parametrize(
    "duplicate",
    [
        copy.copy,
        copy.deepcopy,
        *[lambda x, p=p: pickle.loads(pickle.dumps(x, p)) for p in (0, 4, 5)],
    ],
)
def test_pickle_and_copy_take_the_values(duplicate, device):
    for dtype in DTYPES:
        x = xp.astype(xp.reshape(xp.arange(6, device=device), (2, 3)), dtype)
        views = [
            x,
            x.T[::-1],
            x[1, 1],
            x[:0],
            xp.broadcast_to(x, (2, 2, 3)),
            xp.attach(xp.share(x)),
        ]
        for view in views:
            y = duplicate(view)
            assert (y.dtype, y.shape, y.device) == (dtype, view.shape, view.device)
            assert bool(xp.all(y == view))
            y[...] = False
        assert int(xp.count_nonzero(x)) == 5


def test_a_pickle_needs_neither_its_daemon_nor_numpy(folder, tmp_path):
    buffers = []
    data = pickle.dumps(xp.arange(1000), 5, buffer_callback=buffers.append)
    assert len(data) < 500
    assert int(xp.sum(pickle.loads(data, buffers=buffers))) == 499500
    (tmp_path / "x").write_bytes(pickle.dumps(xp.arange(1000)))
    program = """
import pickle, sys
sys.modules["numpy"] = None
x = pickle.loads(pickle.dumps(pickle.load(open(sys.argv[1], "rb"))))
print(int(x[999]))
"""
    with Daemon(folder) as other:
        assert run_python(program, other.socket, tmp_path / "x") == "999\n"


ELEMENTS = """
import os
import arrayd as xp

x = xp.arange(5, device="host")
kept = x[1]
readable, writable = os.pipe()
if os.fork() == 0:
    os.read(readable, 1)
    os._exit(int(x[3]))
later = x[2]
os.write(writable, b".")
print(os.waitstatus_to_exitcode(os.wait()[1]), int(kept), int(later))
"""


def test_a_child_does_not_overwrite_its_parents_host_elements(daemon):
    assert run_python(ELEMENTS, daemon.socket) == "3 1 2\n"


FINALISER = """
import arrayd as xp

class Holder:
    def __del__(self):
        print(self.x[[2, 1]], self.x[1])

holder = Holder()
holder.x = xp.arange(3, device="host")
"""


def test_a_finaliser_may_use_arrays_while_the_interpreter_exits(daemon):
    assert run_python(FINALISER, daemon.socket) == "[2 1] 1\n"
