"""One workload, from 1, 8 and 64 processes of arrayd's clients and 1 and 8 of each peer's."""

import os
import tempfile
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from crowd import Answers, measure_crowd
from libraries import load, require_installed
from programs import Daemon, MemoryGauge, ProgramError, mps, python
from report import bytes_text, ratio_text, seconds_text
from summary import MODELS
from workloads import workload

OURS = ("arrayd, C", "arrayd, Python")
EAGER, GRAPHS = "PyTorch, eager", "PyTorch, CUDA graphs"
MPS, STREAMS = "PyTorch, graphs and MPS", "PyTorch, one process"
MOST_PEERS = 8


@dataclass
class Peer:
    label: str
    library: str
    style: str = "eager"
    shares: str = ""  # "mps" or "process"; those that share are no candidates for the best peer


GPU_PEERS = (
    Peer(EAGER, "torch"),
    Peer(GRAPHS, "torch", "graph"),
    Peer("CuPy", "cupy"),
    Peer("JAX", "jax"),
    Peer(MPS, "torch", "graph", "mps"),
    Peer(STREAMS, "torch", "streams", "process"),
)
CPU_PEERS = (
    Peer("NumPy", "numpy"),
    Peer(EAGER, "torch"),
    Peer("PyTorch, frozen", "torch", "frozen"),
    Peer("JAX", "jax"),
    Peer("NumPy, one process", "numpy", shares="process"),
)


def thread_counts(processes, run):
    """More threads than cores are ruinous, and for small work one may be better than several."""
    share = max(len(os.sched_getaffinity(0)) // processes, 1)
    return [1] if run.on_gpu or run.smoke else sorted({1, share})


def thread_limit(count):
    names = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "PJRT_NPROC")
    return dict.fromkeys(names, str(count))


class Section:
    def __init__(self, run, report, name, folder):
        self.run, self.report, self.folder = run, report, folder
        self.work = workload(name, run.smoke)
        self.work.make_data(folder, run.seed)
        self.answers = Answers(self.work, folder)
        self.results = {}

    def name_of(self, label, clients):
        return f"{self.work.name} x{clients} {label}"

    def wanted(self, label, counts):
        return [clients for clients in counts if self.report.wants(self.name_of(label, clients))]

    def worker(self, library, style, lanes, number):
        size = "tiny" if self.run.smoke else "full"
        words = self.work.name, size, library, self.run.device, style, lanes, number
        return python("worker.py", *words)

    def measure(self, commands, memory, env, same_bits):
        figures = measure_crowd(commands, self.run.seconds, memory, env=env, cwd=self.folder)
        self.answers.check_logs(len(commands), same_bits)
        return figures

    def record(self, label, clients, figures):
        self.results[label, clients] = figures
        times = (seconds_text(figures[key]) for key in ("p50", "p99", "first_result"))
        text = "{:>9.1f}/s  p50 {:>8}  p99 {:>8}  first {:>8}  {:>10}".format(
            figures["requests_per_second"], *times, bytes_text(figures["memory"])
        )
        names = {"label": label, "clients": clients, "ours": label in OURS}
        self.report.row(self.name_of(label, clients), text, **names, **figures)

    def measure_arrayd(self):
        rows = [(label, count) for label in OURS for count in self.wanted(label, self.run.clients)]
        rows.sort(key=lambda row: row[1])  # the daemon may keep memory from an earlier crowd
        if not rows:
            return
        gauge = MemoryGauge(self.run.on_gpu)
        with Daemon(self.run.build, self.run.device) as daemon:

            def client(label, number):
                if label == "arrayd, Python":
                    return self.worker("arrayd", "graph", 1, number)
                return [daemon.program("workload"), self.work.name, number, *self.work.input_shape]

            def memory(pids):
                return gauge.read([daemon.pid, *pids])

            for number, path in enumerate(self.work.weight_paths(self.folder)):
                daemon.publish(number, path)
            if self.work.as_graph:
                load("arrayd", self.run.on_gpu).publish_graph(self.work, self.folder)
            env = os.environ | thread_limit(1)
            for label, clients in rows:
                with self.report.attempt(self.name_of(label, clients)):
                    commands = [client(label, number) for number in range(clients)]
                    self.record(label, clients, self.measure(commands, memory, env, True))

    def peer_figures(self, peer, clients):
        require_installed(peer.library, self.run)
        processes, lanes = (1, clients) if peer.shares == "process" else (clients, 1)
        commands = [self.worker(peer.library, peer.style, lanes, n) for n in range(processes)]
        gauge = MemoryGauge(self.run.on_gpu)
        with mps() if peer.shares == "mps" else nullcontext(({}, None)) as (env, used_mps):

            def memory(pids):
                if used_mps and not used_mps():
                    raise ProgramError("the clients ran without MPS")
                return gauge.read(pids)

            tries = [
                self.measure(commands, memory, os.environ | env | thread_limit(threads), False)
                | {"threads": threads}
                for threads in thread_counts(processes, self.run)
            ]
        return max(tries, key=lambda figures: figures["requests_per_second"])

    def measure_peers(self, peers):
        for peer in peers:
            least = 2 if peer.shares else 1
            counts = [count for count in self.run.clients if least <= count <= MOST_PEERS]
            for clients in self.wanted(peer.label, counts):
                with self.report.attempt(self.name_of(peer.label, clients), peer=True):
                    self.record(peer.label, clients, self.peer_figures(peer, clients))

    def ratio(self, ours, theirs, key="requests_per_second"):
        """Above 1 if `ours` is the better. None if either did not run."""
        if ours not in self.results or theirs not in self.results:
            return None
        ratio = self.results[ours][key] / self.results[theirs][key]
        return 1 / ratio if key == "p99" else ratio

    def best_peer(self, rivals, clients):
        ran = [label for label in rivals if (label, clients) in self.results]
        rates = {label: self.results[label, clients]["requests_per_second"] for label in ran}
        return max(rates, key=rates.get, default=None)

    def compare(self, rivals):
        for label, clients in self.results:
            ours, best = (label, clients), self.best_peer(rivals, clients)
            if label in OURS and best:
                rate = self.ratio(ours, (best, clients))
                tail = self.ratio(ours, (best, clients), "p99")
                self.report.rank(self.name_of(*ours), rate, best)
                print(f"    {self.name_of(*ours):<52} {ratio_text(rate)} {best}", end="")
                print(f"; p99 is {ratio_text(tail)} as good")

    def judge(self, rivals):
        best = self.best_peer(rivals, 8) or "the best peer"
        for label in OURS:
            goals = [
                ("p99", 8, (best, 8), 2),
                ("alone", 1, (GRAPHS, 1), 1),
                ("crowd", 64, (label, 8), 0.9),
            ]
            if self.work.name in MODELS:
                goals += [("pytorch", 8, (GRAPHS, 8), 2), ("pytorch", 8, (EAGER, 8), 4)]
                goals += [("mps", 8, (MPS, 8), 1), ("mps", 8, (STREAMS, 8), 0.9)]
            else:
                goals += [("search", 8, (best, 8), 4)]
            for target, clients, theirs, least in goals:
                key = "p99" if target == "p99" else "requests_per_second"
                ratio = self.ratio((label, clients), theirs, key)
                name = self.name_of(label, clients) + (", p99" if key == "p99" else "")
                self.report.at_least(target, name, ratio, f"{theirs[0]} x{theirs[1]}", least)
        for absent in (label for label in rivals if (label, 8) not in self.results):
            for target in ("p99",) if self.work.name in MODELS else ("p99", "search"):
                self.report.judge(target, self.name_of(absent, 8), "it might be the best", None)


def measure(run, report, name):
    peers = GPU_PEERS if run.on_gpu else CPU_PEERS
    rivals = [peer.label for peer in peers if not peer.shares]
    with tempfile.TemporaryDirectory() as folder:
        section = Section(run, report, name, Path(folder))
        with report.attempt(f"{name} arrayd"):
            section.measure_arrayd()
        section.measure_peers(peers)
    section.compare(rivals)
    if run.on_gpu:
        section.judge(rivals)
