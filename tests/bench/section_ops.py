"""A family of ops, through C and Python, beside the peers and the hardware's floor."""

import re
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import cached_property, partial

import cases
import libraries
import numpy as np
import nvidia
from expected import Expected
from library import UnsupportedError
from operands import case
from programs import Daemon
from report import ratio_text, seconds_text
from sides import CSide, library_side, time_in_turns
from summary import FAMILIES

OURS = ("C", "Python", "arrayctl")
SMALL, LARGE, LARGE_ON_GPU = 2000, 1 << 22, 1 << 24  # elements of a drawn shape
TARGET_BYTES = 16 << 20


class Bench:
    """Times cases on one daemon, and knows the libraries that could be loaded."""

    def __init__(self, run, report, daemon, section, peers=None):
        self.run, self.report, self.daemon = run, report, daemon
        self.budget = 1e-4 if run.smoke else 0.3 if run.on_gpu else 0.03
        self.libraries, self.c_seconds = {}, {}
        for module in ("arrayd", *(peers or libraries.peers_of(run))):
            label = libraries.LABELS[module]
            with report.attempt(f"{section}, every row's {label}", peer=module != "arrayd"):
                if module != "arrayd":
                    libraries.require_installed(module, run)
                self.libraries[label] = libraries.load(module, run.on_gpu)

    def draws(self):
        """For each size: a source of shapes, and whether its ops are each waited for."""
        sizes = [SMALL] if self.run.smoke else [SMALL, LARGE_ON_GPU if self.run.on_gpu else LARGE]
        for size in sizes:
            yield cases.Draw(np.random.default_rng([self.run.seed, size]), size), size == SMALL

    def time(self, name, makers, check):
        """Gives the timings of the sides that gave the right answer."""

        @contextmanager
        def attempt(label):
            ours = label in OURS
            absent = nullcontext() if ours else suppress(UnsupportedError)
            with self.report.attempt(f"{name}, {label}", peer=not ours), absent:
                yield

        right = {}
        for label, timing in time_in_turns(makers, self.budget, attempt).items():
            with attempt(label):
                check(timing.side.answer(), timing.side.calls_made, label in OURS)
                right[label] = timing.seconds, timing.calls
        return right

    def time_case(self, case, waited):
        data = [operand.make(place) for place, operand in enumerate(case.operands)]
        expected = Expected(case, data)
        with ExitStack() as stack:
            makers = {"C": partial(CSide, self.daemon, case, data, waited, stack)}
            for label, library in self.libraries.items():
                makers[label] = partial(library_side, library, case, data, waited)
                stack.callback(library.free_memory)
            if case.goals and self.run.on_gpu:
                makers |= nvidia.makers(self.run.build, case, data, expected, stack)
            return expected, self.time(case.name, makers, expected.check)

    @cached_property
    def hardware(self):
        """The best that any side does at a plain copy and at a square product."""
        length, side = (1 << 26, 4096) if self.run.on_gpu else (1 << 24, 1536)
        if self.run.smoke:
            length, side = SMALL, 32
        figures = {}
        for key, probe in (
            ("bytes_per_second", case("assign", cases.zeros(length), cases.a(length))),
            ("flops", cases.square_matmul(side)),
        ):
            expected, timings = self.time_case(probe, waited=False)
            figures[key] = (expected.flops or expected.moved_bytes) / min(timings.values())[0]
        with ExitStack() as stack:
            idle = CSide(self.daemon, case("nothing", cases.a(1)), [np.zeros(1)], True, stack)
            figures["round_trip"] = min(idle.run(100) for _ in range(5)) / 100
        text = "copies {:.1f} GB/s, products {:.0f} GFLOP/s, a round trip {}".format(
            figures["bytes_per_second"] / 1e9,
            figures["flops"] / 1e9,
            seconds_text(figures["round_trip"]),
        )
        self.report.row("the floor", text, **figures)
        return figures

    def floor(self, expected, waited):
        """The time to read each operand and write each result once, or to do the multiply-adds, or
        for one round trip. Data that stays in a cache can beat it."""
        hardware = self.hardware
        moving = expected.moved_bytes / hardware["bytes_per_second"]
        return max(moving, expected.flops / hardware["flops"], hardware["round_trip"] * waited)

    def record(self, name, timings, floor, waited):
        seconds = {label: own for label, (own, _) in timings.items()}
        ours = {label: own for label, own in seconds.items() if label in OURS}
        peers = {label: own for label, own in seconds.items() if label not in OURS}
        cells = [f"{label} {seconds_text(own):>8}" for label, own in ours.items()]
        cells.append(f"floor {seconds_text(floor):>8}")
        if ours and peers:
            fastest, slowest = min(peers, key=peers.get), max(ours, key=ours.get)
            ratio = peers[fastest] / ours[slowest]
            cells.append(f"{fastest:>8} {seconds_text(peers[fastest]):>8} {ratio_text(ratio):>8}")
            self.report.rank(
                name if slowest == "arrayctl" else f"{name}, {slowest}",
                ratio,
                fastest,
                "small" if waited else "large",
            )
        calls = {label: count for label, (_, count) in timings.items()}
        figures = {"seconds": seconds, "calls": calls, "floor": floor, "large": not waited}
        self.report.row(name, "  ".join(cells), **figures)
        return seconds | {"floor": floor}

    def judge(self, target, name, seconds, ours, goal):
        rivals = {label: own for label, own in seconds.items() if re.match(goal.against, label)}
        against, least, ratio = min(rivals, key=rivals.get, default=goal.against), goal.least, None
        if rivals and ours in seconds:
            ratio = rivals[against] / seconds[ours]
            if ratio < least and seconds["floor"] / seconds[ours] >= goal.or_floor:
                against, least, ratio = "floor", goal.or_floor, seconds["floor"] / seconds[ours]
        self.report.at_least(target, f"{name}, {ours}", ratio, against, least, quiet=True)

    def measure_case(self, case, waited):
        expected, timings = self.time_case(case, waited)
        seconds = self.record(case.name, timings, self.floor(expected, waited), waited)
        if waited:
            return
        self.c_seconds[case.name] = seconds.get("C")
        if not self.run.on_gpu:
            goal = cases.Goal("NumPy", 2 if case.op in cases.TWICE_NUMPY else 1)
            return self.judge("cpu", case.name, seconds, "C", goal)
        if expected.moved_bytes >= TARGET_BYTES and any(re.match(cases.PEERS, s) for s in seconds):
            for ours in ("C", "Python"):
                self.judge("ops", case.name, seconds, ours, cases.Goal(cases.PEERS, 0.9))
        if plain := self.c_seconds.get(case.name.replace(case.op, "argsort")):
            seconds["own argsort"] = plain
        for goal in case.goals:
            self.judge("kernels", case.name, seconds, "C", goal)


def measure(run, report, name):
    chosen, drawn, for_gpu = cases.FAMILIES[name]
    if name not in FAMILIES and not run.on_gpu:
        return print("These rows need a GPU.")
    with Daemon(run.build, run.device) as daemon:
        bench = Bench(run, report, daemon, name)
        rows = [(case, waited) for draw, waited in bench.draws() for case in drawn(draw)]
        if not run.smoke:
            rows += [(case, False) for case in [*chosen(), *(for_gpu() if run.on_gpu else ())]]
        for own, waited in rows:
            if report.wants(own.name):
                with report.attempt(own.name):
                    bench.measure_case(own, waited)
        for label in cases.PEERS.split("|") if run.on_gpu else ():
            for target in ("ops", "kernels") if label not in bench.libraries else ():
                report.judge(target, f"{name} beside {label}", "it might be the fastest", None)
