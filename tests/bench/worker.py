"""One client of a workload, in Python. crowd.py says how it is driven.

Usage: worker.py WORKLOAD tiny|full LIBRARY cpu|cuda STYLE LANES NUMBER
A lane holds one request at a time. A process with several keeps them all busy from one thread.
"""

import array
import itertools
import os
import sys
from collections import deque
from pathlib import Path
from time import monotonic

import numpy as np
from libraries import load
from workloads import workload

INPUTS_BETWEEN_CLIENTS = 5


class Log:
    def __init__(self, file):
        self.file, self.logged = file, {}

    def add_if_new(self, number, outputs):
        # A bytearray compares itself with any buffer, by memcmp().
        if self.logged.get(number) != outputs:
            self.logged[number] = [bytearray(output) for output in outputs]
            self.file.write(np.int64(number))
            for output in outputs:
                self.file.write(output.astype(np.int64) if output.dtype.kind == "i" else output)


def run_until(deadline, lanes, inputs, numbers, log):
    spans, busy = array.array("d"), deque()

    def submit(lane):
        number = next(numbers) % len(inputs)
        busy.append((lane, number, monotonic()))
        lane.submit(inputs[number])

    for lane in lanes:
        submit(lane)
    while busy:
        lane, number, start = busy.popleft()
        outputs = lane.collect()
        end = monotonic()
        spans.extend((start, end))
        log.add_if_new(number, outputs)
        if end < deadline:
            submit(lane)
    return spans


def main(name, size, library, device, style, lane_count, number):
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints
    work, folder = workload(name, size == "tiny"), Path()
    inputs = work.inputs(folder)
    make_lane = load(library, device == "cuda").lane_maker(work, folder, style, inputs[0])
    lanes = [make_lane() for _ in range(int(lane_count))]
    numbers = itertools.count(int(number) * INPUTS_BETWEEN_CLIENTS)
    with open(f"{number}.answers", "wb") as file:
        log = Log(file)
        for deadline in sys.stdin:
            spans = run_until(float(deadline), lanes, inputs, numbers, log)
            replies.write(b"%d\n" % (len(spans) // 2) + spans.tobytes())
            replies.flush()


if __name__ == "__main__":
    main(*sys.argv[1:])
