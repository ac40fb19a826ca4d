"""What a call costs the client. The measuring is in client.c, where ctypes would not swamp it."""

import subprocess
from functools import partial

from harness import Daemon

# Row, client.c's name for it, and the limit in seconds.
ROWS = (
    ("queued fill, CPU time per call", "fill", 0.5e-6),
    ("queued assign, CPU time per call", "assign", 0.5e-6),
    ("queued slice and release, CPU time per call", "slice", 0.5e-6),
    ("queued matmul and release, CPU time per call", "matmul", 0.5e-6),
    ("connect to first result, median", "connect", 2e-3),
)


def measure(build, table):
    def row(daemon, what, limit, name):
        command = [daemon.build / "tests/bin/bench_client", daemon.socket, what]
        table.limit(name, float(subprocess.check_output(command)), limit)

    with Daemon(build, "auto") as daemon:
        with daemon.connect() as client:
            table.section(f"Client, with the {client.info().backend.decode()} back end")
        for name, what, limit in ROWS:
            table.attempt(name, partial(row, daemon, what, limit))
