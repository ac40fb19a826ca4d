"""What sharing costs. The measuring is in sharing.c. Set TMPDIR to choose the disk."""

import subprocess
from functools import partial

from harness import Daemon

SIZES = {"4 KiB": 4 << 10, "16 MiB": 16 << 20, "256 MiB": 256 << 20, "1 GiB": 1 << 30}
# A second round trip would halve the ratio, so this lies between one and two.
ONE_ROUND_TRIP = 0.67
GPU_ROW = "small request beside 8192^3 matmuls, p99"


def measure(build, table):
    def figures(*arguments):
        command = [daemon.build / "tests/bin/bench_sharing", daemon.socket, *map(str, arguments)]
        return [float(figure) for figure in subprocess.check_output(command).split()]

    def against(peer, speedup, arguments, name):
        ours, theirs = figures(*arguments)
        table.ratio(name, ours, peer, theirs, speedup)

    def under(limit, arguments, name):
        table.limit(name, figures(*arguments)[0], limit)

    with Daemon(build, "auto") as daemon:
        with daemon.connect() as client:
            backend = client.info().backend.decode()
        table.section(f"Sharing, with the {backend} back end")
        for what in ("open", "attach"):
            for size in ("4 KiB", "16 MiB", "1 GiB"):
                row = partial(against, "round trip", ONE_ROUND_TRIP, (what, SIZES[size]))
                table.attempt(f"{what} {size}, median", row)
        row = partial(under, 2e-3, ("fork", 1000))
        table.attempt("fork to first result with 1,000 arrays, median", row)
        for size in ("16 MiB", "256 MiB"):
            arguments = ("publish", SIZES[size], daemon.directory / "peer")
            row = partial(against, "write, fsync", 0.8, arguments)
            table.attempt(f"durable publish {size}, median", row)
        row = partial(against, "idle", 0.1, ("flood",))
        table.attempt("small request beside a flood of them, p99", row)
        if backend == "cuda":
            table.attempt(GPU_ROW, partial(under, 5e-3, ("matmuls",)))
        else:
            table.attempt(GPU_ROW, partial(table.skip, reason="no GPU"))
