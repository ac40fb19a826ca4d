"""What sharing costs. The measuring is in sharing.c. Set TMPDIR to choose the disk."""

from programs import Daemon
from report import NotMeasuredError, seconds_text

SIZES = {"4 KiB": 4 << 10, "16 MiB": 16 << 20, "256 MiB": 256 << 20, "1 GiB": 1 << 30}
ONE_ROUND_TRIP = 0.67  # a second round trip would halve the ratio, so this lies between

# Name, the words for sharing.c, and then the peer and the least ratio, or None and the limit.
ROWS = (
    *(
        (f"{what} {size}, median", (what, SIZES[size]), "a round trip", ONE_ROUND_TRIP)
        for what in ("open", "attach")
        for size in ("4 KiB", "16 MiB", "1 GiB")
    ),
    ("fork to first result with 1,000 arrays, median", ("fork", 1000), None, 2e-3),
    *(
        (f"durable publish {size}, median", ("publish", SIZES[size]), "write and fsync", 0.8)
        for size in ("16 MiB", "256 MiB")
    ),
    ("small request beside a flood of them, p99", ("flood",), "the same when idle", 0.1),
    ("small request beside 8192^3 matmuls, p99", ("matmuls",), None, 5e-3),
)


def measure_row(run, report, daemon, name, words, peer, bound):
    if words[0] == "matmuls" and not run.on_gpu:
        raise NotMeasuredError("it needs a GPU")
    target = "kernels" if words[0] == "matmuls" else "client"
    file = [daemon.folder / "peer"] if words[0] == "publish" else []
    ours, *theirs = daemon.figures([daemon.program("sharing"), *words, *file])
    if not peer:
        return report.at_most(target, name, ours, bound)
    report.add("row", name=name, seconds={"C": ours, peer: theirs[0]})
    against = f"{peer} ({seconds_text(ours)} beside {seconds_text(theirs[0])})"
    report.at_least(target, name, theirs[0] / ours, against, bound)
    if file:
        report.rank(name, theirs[0] / ours, peer)


def measure(run, report, section):
    with Daemon(run.build, run.device) as daemon:
        for row in ROWS[:1] if run.smoke else ROWS:
            if report.wants(row[0]):
                with report.attempt(row[0]):
                    measure_row(run, report, daemon, *row)
