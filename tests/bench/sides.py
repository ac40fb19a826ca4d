"""The one timer of ops, and the sides that it times.

A side has `run(calls)`, which gives the seconds of that many calls, and `answer()`, which gives the
last call's results as NumPy arrays. Large ops are queued and then waited for once, and small ones
are each waited for.
"""

import math
import time

import numpy as np
from expected import arrays_of
from programs import Child

MOST_CALLS = 100
TURNS = 3


class Side:
    calls_made = 0

    def __init__(self, call, wait, fetch, send=None, waited=False):
        self._call, self._wait, self._fetch = call, wait, fetch
        self._send, self._waited, self._result = send, waited, None

    def run(self, calls):
        call, wait, send, waited = self._call, self._wait, self._send, self._waited
        start = time.perf_counter()
        for _ in range(calls):
            self._result = None
            self._result = call()
            if waited:
                wait(self._result)
            elif send:
                send()  # while the result is held, or it might not be computed
        if not waited:
            wait(self._result)
        return time.perf_counter() - start

    def answer(self):
        return list(map(self._fetch, arrays_of(self._result)))


def library_side(library, case, data, waited):
    operands = [
        (library.hold_on_host if operand.on_host else library.hold)(x)
        for operand, x in zip(case.operands, data, strict=True)
    ]
    call = library.bind(case, operands)
    return Side(call, library.wait, library.fetch, library.send, waited)


class CSide:
    """ops.c, which has a timer of its own so that no Python comes between its calls."""

    calls_made = 0

    def __init__(self, daemon, case, data, waited, stack):
        self._daemon, self._results = daemon, 2 if case.op == "topk" else 1
        for number, (operand, x) in enumerate(zip(case.operands, data, strict=True)):
            daemon.publish(number, daemon.save(x), operand.on_host)
        words = "waited" if waited else "queued", case.op, len(data), *case.numbers()
        self._child = stack.enter_context(Child([daemon.program("ops"), *words]))

    def run(self, calls):
        self._child.send(calls)
        return self._child.receive()

    def answer(self):
        self._child.finish()
        return [self._daemon.get(f"result-{number}") for number in range(self._results)]


def settle():
    """A library's threads spin for a while after its call, which would slow the next side."""
    for _ in range(100):
        used = time.process_time()
        time.sleep(0.002)
        if time.process_time() - used < 0.001:
            return


class Timing:
    """The best of a side's runs, each as many calls as fit in `budget` seconds, up to 100."""

    def __init__(self, side, budget):
        self.side, self.seconds, self.calls, self._budget = side, math.inf, 1, budget
        self._take(1)  # compiles and allocates

    def _take(self, calls):
        settle()
        self.seconds = min(self.seconds, self.side.run(calls) / calls)
        self.side.calls_made += calls

    def take_turn(self, turn, fastest):
        """A side whose one call is over the budget, and far behind, gets no more than one turn."""
        if turn and self.seconds > max(self._budget, 2 * fastest):
            return
        if turn:
            self.calls = int(np.clip(self._budget / self.seconds, 1, MOST_CALLS))
        self._take(self.calls)


def time_in_turns(makers, budget, attempt):
    """Makes the sides and times them in turns, so that they meet the same load. `makers` maps each
    label to a function that makes its side. A side that fails within attempt(label) drops out."""
    timings = {}
    for label, make in makers.items():
        with attempt(label):
            timings[label] = Timing(make(), budget)
    for turn in range(TURNS):
        fastest = min((timing.seconds for timing in timings.values()), default=math.inf)
        for label in list(timings):
            timing = timings.pop(label)
            with attempt(label):
                timing.take_turn(turn, fastest)
                timings[label] = timing
    return timings
