"""arrayctl, from file to file.

A peer runs in this process, loaded and warm. It pays for what no command could avoid: starting the
least of processes, and replacing its output durably, as arrayctl does.
"""

import os
from functools import partial

import cases
import numpy as np
from expected import Expected, arrays_of
from operands import case
from programs import Daemon, output_of
from section_ops import Bench
from sides import Side


def commands(draw):
    """Each case, with arrayctl's command and options for it."""
    yield case("sort", cases.a(*draw.shape(2)), -1), "sort", []
    yield case("topk", cases.a(*draw.shape(2)), 10), "sort", ["--top", 10, "--descending"]
    yield cases.drawn_conv(draw), "conv", ["--padding", 1]
    for command in ("put", "get"):
        yield cases.copy(*draw.shape(2)), command, []


def file_side(call, output):
    return Side(call, lambda _: None, lambda _: np.load(output))


def our_side(daemon, command, options, inputs, output):
    put, get = ["put", "--transient", "x", inputs[0]], ["get", "x", output]
    if command == "put":
        return Side(partial(daemon.arrayctl, *put), id, lambda _: daemon.get("x"))
    if command == "get":
        daemon.arrayctl(*put)
    words = get if command == "get" else [command, *inputs, "-o", output, *options]
    return file_side(partial(daemon.arrayctl, *words), output)


def save_durably(output, data):
    temporary = output.with_suffix(".part")
    with temporary.open("wb") as file:
        np.save(file, data)
        file.flush()
        os.fsync(file.fileno())
    temporary.replace(output)


def peer_side(library, own, command, inputs, output):
    def load():
        return [library.hold(np.load(path, mmap_mode="r")) for path in inputs]

    held, op = load(), library.function_of(own)

    def call():
        output_of(["true"])
        if command == "put":
            return load()
        result = held[0] if command == "get" else arrays_of(op(*load()))[0]
        return save_durably(output, library.fetch(result))

    if command == "put":
        return Side(call, library.wait, library.fetch, waited=True)
    return file_side(call, output)


def measure_command(bench, name, own, command, options, small):
    folder = bench.daemon.folder
    data = [operand.make(place) for place, operand in enumerate(own.operands)]
    inputs = [bench.daemon.save(x, f"in-{place}") for place, x in enumerate(data)]
    makers = {
        "arrayctl": partial(our_side, bench.daemon, command, options, inputs, folder / "ours.npy")
    }
    for label, library in bench.libraries.items():
        if label != "Python":
            output = folder / f"{label}.npy"
            makers[label] = partial(peer_side, library, own, command, inputs, output)
    expected = Expected(own, data)
    floor = bench.floor(expected, waited=True)
    bench.record(name, bench.time(name, makers, expected.check), floor, small)


def measure(run, report, section):
    with Daemon(run.build, run.device) as daemon:
        bench = Bench(run, report, daemon, section)
        for draw, small in bench.draws():
            for own, command, options in commands(draw):
                name = " ".join(map(str, ["arrayctl", command, *own.operands, *options]))
                if report.wants(name):
                    with report.attempt(name):
                        measure_command(bench, name, own, command, options, small)
