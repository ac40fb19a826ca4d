"""Waiting: the GIL, signals, fork() and exit.

Each program stops its daemon, so that a wait lasts as long as the program likes. It also turns
preemption off, so that one thread runs only once another has let go of the GIL.
"""

import os
import signal
import subprocess
import sys
import textwrap

import pytest
from harness import PATIENCE, Daemon

PRELUDE = """
import os, signal, sys, threading
import arrayd as xp

sys.setswitchinterval(1e6)
stop, resume = (lambda s=s: os.kill(int(sys.argv[1]), s) for s in (signal.SIGSTOP, signal.SIGCONT))

def freeze():
    stop()
    tasks = f"/proc/{sys.argv[1]}/task"
    while any(") T " not in open(f"{tasks}/{task}/stat").read() for task in os.listdir(tasks)):
        pass

def once_it_waits(action):
    "Runs `action` in another thread, the next time that this one lets go of the GIL."
    ready = threading.Lock()
    ready.acquire()
    thread = threading.Thread(target=lambda: (ready.acquire(), action()), daemon=True)
    thread.start()
    ready.release()
    return thread

def interrupt():
    os.kill(os.getpid(), signal.SIGINT)

x = xp.arange(4)
xp.sync()
freeze()
"""


@pytest.fixture
def run(folder):
    def run(program):
        command = [
            sys.executable,
            "-c",
            PRELUDE + textwrap.dedent(program),
            str(daemon.process.pid),
        ]
        env = os.environ | {"ARRAYD_SOCKET": str(daemon.socket), "PYTHONWARNINGS": "ignore"}
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=PATIENCE)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.strip()

    with Daemon(folder) as daemon:
        yield run
        daemon.process.send_signal(signal.SIGCONT)


def test_a_wait_lets_go_of_the_gil_and_a_queued_call_does_not(run):
    program = """
        log = []
        once_it_waits(lambda: (log.append("other thread"), resume()))
        y = (x + 1)[1:] * 2
        log.append("queued")
        log.append(y.tolist())
        print(log)
    """
    assert run(program) == "['queued', 'other thread', [4, 6, 8]]"


@pytest.mark.parametrize(
    "wait",
    [
        "xp.sync()",
        "x.tolist()",
        "x[[1]]",
        "xp.disconnect(); xp.connect()",
        "for _ in iter(int, 1): x + 1",  # the queue fills at a release,
        "y = -x\n            for _ in iter(int, 1): x + 1",  # or at an op
        "xp.asarray(bytes(1 << 25))",
    ],
)
def test_ctrl_c_ends_a_wait_and_leaves_the_arrays_usable(run, wait):
    program = f"""
        once_it_waits(interrupt)
        try:
            {wait}
        except KeyboardInterrupt:
            resume()
            print((x * 2).tolist())
    """
    assert run(program) == "[0, 2, 4, 6]"


def test_ctrl_c_ends_a_wait_behind_another_threads_call(run):
    program = """
        doomed = x + 1
        other = threading.Thread(target=xp.sync)
        other.start()
        once_it_waits(interrupt)
        try:
            x + 1
        except KeyboardInterrupt:
            del doomed  # which must not wait either
            resume()
            other.join()
            print(x.tolist(), xp.info()["handles"])
    """
    assert run(program) == "[0, 1, 2, 3] 1"


def test_a_handler_may_drop_arrays_but_not_make_calls(run):
    program = """
        doomed = [x + 1, x + 2]
        def handler(*_):
            doomed.clear()
            try:
                x + 1
            except xp.ArraydError as error:
                print(error.code, "signal handler" in str(error))
            resume()
        signal.signal(signal.SIGINT, handler)
        once_it_waits(interrupt)
        print(x.tolist(), xp.info()["handles"])
    """
    assert run(program) == "UNSUPPORTED True\n[0, 1, 2, 3] 1"


def test_a_thread_forks_while_the_main_one_runs_a_handler_in_a_wait(run):
    program = """
        forking = threading.Lock()
        forking.acquire()
        os.register_at_fork(before=forking.release)
        def fork():
            child = os.fork()
            if not child:
                os._exit(int(xp.sum(x)))
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        forker = threading.Thread(target=fork)
        def handler(*_):
            forker.start()
            forking.acquire()
            resume()
        signal.signal(signal.SIGINT, handler)
        once_it_waits(interrupt)
        xp.sync()
        forker.join()
    """
    assert run(program) == "6"


def test_exit_waits_for_neither_the_daemon_nor_an_abandoned_thread(run):
    program = """
        threading.Thread(target=xp.sync, daemon=True).start()
        print("done")
    """
    assert run(program) == "done"


def test_threads_share_a_connection(run):
    program = """
        resume()
        sys.setswitchinterval(1e-5)
        totals = {}
        def work(n):
            totals[n] = sum(int(xp.sum(x * n + i)) for i in range(200))
        threads = [threading.Thread(target=work, args=(n,)) for n in range(4)]
        for thread in threads: thread.start()
        for thread in threads: thread.join()
        print(sorted(totals.values()), xp.info()["handles"])
    """
    assert run(program) == f"{[79600 + 1200 * n for n in range(4)]} 1"
