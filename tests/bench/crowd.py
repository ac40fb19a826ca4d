"""Runs many client processes at once, and checks all their answers.

A client (workload.c or worker.py) works in rounds. It is sent a deadline, makes requests until one
ends after that, and replies with their count and then the start and end of each, as doubles. Every
answer is compared with the last that the client logged for the same input, and is logged too if any
bit differs. So checking the logs checks every answer, at the cost of a memcmp() to the client.
"""

import time
from contextlib import ExitStack

import numpy as np
from checks import check_close, check_top, require
from library_numpy import Library as NumPy
from programs import PATIENCE, Child
from workloads import TOP

REQUESTS_IN_WINDOW = 3  # the window is lengthened until it holds this many for each client
TOLERANCE = 2e-4  # TF32 would not pass


class Answers:
    """What NumPy gives for each of a workload's inputs."""

    def __init__(self, workload, folder):
        self.folder, self.scores = folder, None
        inputs = workload.inputs(folder)
        weights = [np.load(path, mmap_mode="r") for path in workload.weight_paths(folder)]
        if workload.name == "search":  # in one product, which takes far less time
            self.scores = (np.concatenate(inputs) @ weights[0].T)[:, None]
            self.expected = [NumPy().topk(scores, TOP) for scores in self.scores]
        else:
            self.expected = [workload.model(NumPy(), x, iter(weights)) for x in inputs]

    def check(self, number, outputs):
        def compare(actual, expected):
            check_close(actual, expected, TOLERANCE)

        if self.scores is None:
            compare(outputs[0], self.expected[number][0])
        else:
            check_top(self.scores[number], *outputs, self.expected[number][0], compare)

    def check_logs(self, clients, same_bits):
        """With `same_bits`, all answers to one input must be identical, in every client."""
        fields = [("", output.dtype, output.shape) for output in self.expected[0]]
        seen = {}
        for client in range(clients):
            log = np.fromfile(self.folder / f"{client}.answers", [("", np.int64), *fields])
            require(len(log), "a client logged no answer")
            for record in log:
                number, *outputs = record
                if seen.get(number) != record.tobytes():
                    require(not same_bits or number not in seen, "one input had two answers")
                    self.check(number, outputs)
                    seen[number] = record.tobytes()


def run_round(children, seconds):
    """Gives the start and end of every client's requests."""
    deadline = time.monotonic() + seconds
    for child in children:
        child.send(deadline)
    replies = (child.read(16 * int(child.receive(seconds + PATIENCE))) for child in children)
    return np.frombuffer(b"".join(replies)).reshape(-1, 2)


def figures_within(start, end, spans):
    """A request on an edge of the window counts towards the rate by its share inside. Its latency
    counts whole, lest the worst be lost. None if the window is empty."""
    latencies = spans[:, 1] - spans[:, 0]
    shares = np.diff(spans.clip(start, end))[:, 0] / latencies
    if not shares.any():
        return None
    p50, p99 = np.quantile(latencies[shares > 0], [0.5, 0.99])
    rate, requests = shares.sum() / (end - start), np.count_nonzero(shares)
    return {"requests_per_second": rate, "p50": p50, "p99": p99, "requests": int(requests)}


def measure_crowd(commands, seconds, memory, **options):
    """Starts a client for each command. `memory` is given their pids while they are still there."""
    with ExitStack() as stack:
        children = []
        for command in commands:
            children.append(stack.enter_context(Child(command, **options)))
            children[-1].send(0)
        firsts = [child.read(16 * int(child.receive())) for child in children]
        waits = [
            np.frombuffer(first)[1] - child.started
            for first, child in zip(firsts, children, strict=True)
        ]

        run_round(children, 0)  # a graph's second replay is its first as a CUDA graph
        latency = np.quantile(np.diff(run_round(children, seconds / 5)), 0.75)
        window = max(seconds, REQUESTS_IN_WINDOW * latency)
        while True:
            # All are awake by the window's start, and stay busy until its last requests are done.
            start = time.monotonic() + window / 20
            spans = run_round(children, window / 20 + window + latency)
            if figures := figures_within(start, start + window, spans):
                break
            window *= 2
        used = memory([child.pid for child in children])
        for child in children:
            child.hang_up()
        for child in children:
            child.finish()
    return figures | {"window": window, "memory": used, "first_result": np.median(waits)}
