"""A table too large for one GPU, divided among the nodes of a Dask cluster.

Each node's daemon holds one shard, and all of that node's workers search the one copy.

    dask scheduler
    dask worker SCHEDULER --nworkers 8          # on each node
    python dask_search.py SCHEDULER table.npy queries.npy

Every node must be able to read table.npy. For each query it prints the best rows.
"""

import os
import socket
import sys
import uuid
from collections import defaultdict

import arrayd as xp
import numpy as np
from distributed import Client
from numpy.typing import NDArray

K = 5
BATCH = 64

Floats = NDArray[np.float32]
Rows = NDArray[np.int64]

# These run on the workers.


def node_name() -> tuple[str | None, ...]:
    """Workers that give the same answer share a daemon."""
    return socket.gethostname(), os.getenv("ARRAYD_SOCKET"), os.getenv("ARRAYD_GPU")


def load_shard(name: str, path: str, shard: int, shards: int) -> int:
    """Returns the shard's first row."""
    parts = np.array_split(np.load(path, mmap_mode="r"), shards)
    xp.publish(name, xp.asarray(parts[shard]), transient=True)
    return sum(map(len, parts[:shard]))


def search_shard(name: str, queries: Floats, first_row: int) -> tuple[Floats, Rows]:
    table = xp.open(name)
    scores, rows = xp.to_numpy(*xp.topk(xp.asarray(queries) @ table.T, min(K, table.shape[0])))
    return scores, rows + first_row


def merge(*found: tuple[Floats, Rows]) -> Rows:
    scores, rows = (xp.asarray(np.hstack(parts)) for parts in zip(*found, strict=True))
    _, best = xp.topk(scores, min(K, scores.shape[1]))
    return xp.to_numpy(xp.take_along_axis(rows, best, axis=1))


# This runs on the client, which needs no daemon.


def search(cluster: Client, path: str, queries: Floats) -> Rows:
    workers_of = defaultdict(list)
    for worker, node in cluster.run(node_name).items():
        workers_of[node].append(worker)
    nodes = list(workers_of.values())

    name = f"shard-{uuid.uuid4()}"
    first_rows = [
        cluster.submit(load_shard, name, path, shard, len(nodes), workers=workers)
        for shard, workers in enumerate(nodes)
    ]
    try:
        answers = []
        for start in range(0, len(queries), BATCH):
            found = [
                cluster.submit(search_shard, name, queries[start : start + BATCH], first, workers=w)
                for first, w in zip(first_rows, nodes, strict=True)
            ]
            answers.append(cluster.submit(merge, *found))
        return np.vstack(cluster.gather(answers))  # type: ignore[no-untyped-call]
    finally:
        cluster.run(xp.remove, name, workers=[workers[0] for workers in nodes], on_error="ignore")


if __name__ == "__main__":
    scheduler, table_path, queries_path = sys.argv[1:]
    with Client(scheduler) as client:  # type: ignore[no-untyped-call]
        best = search(client, os.path.abspath(table_path), np.load(queries_path))
    np.savetxt(sys.stdout, best, fmt="%d")
