"""The Python programs in client/examples, run as their first lines say."""

import http.client
import json
import os
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from urllib.parse import urlencode

import numpy as np
from harness import PATIENCE, SOURCE, Arrayctl, Daemon, from_the_hub, wait_until

EXAMPLES = SOURCE / "client/examples"
PASSAGES = (EXAMPLES / "passages.txt").read_text(encoding="utf-8").splitlines()

# Each has its answer on that line of passages.txt, and few of its words. Model-labelled.
QUESTIONS = {
    "why does bread dough rise": 0,
    "what causes the tides": 1,
    "how do I fix a flat bicycle tyre": 4,
    "fighting inflation": 6,
    "my concurrent program hangs": 7,
    "a French coffee drink": 11,
    "sailing upwind": 14,
}


def options_for(daemon):
    return {"env": os.environ | {"ARRAYD_SOCKET": str(daemon.socket)}, "cwd": EXAMPLES}


def python(daemon, *arguments):
    command = [sys.executable, *arguments]
    return subprocess.check_output(command, text=True, timeout=PATIENCE, **options_for(daemon))


@contextmanager
def serving(daemon, *arguments, **popen):
    process = subprocess.Popen([sys.executable, "-m", *arguments], **options_for(daemon), **popen)
    try:
        yield process
    finally:
        process.terminate()
        process.wait(PATIENCE)


def names_in(daemon):
    return json.loads(Arrayctl(daemon.socket).ok("ls", "--json").stdout)


def ask(path, question):
    with closing(http.client.HTTPConnection("localhost")) as link:
        link.sock = socket.socket(socket.AF_UNIX)
        link.sock.connect(str(path))
        link.sock.settimeout(PATIENCE)
        link.request("GET", "/?" + urlencode({"q": question}))
        reply = link.getresponse()
        assert reply.status == 200
        return json.load(reply)


@contextmanager
def web_server(daemon, path):
    """The socket is made here, so requests wait in its queue while gunicorn starts."""
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        listener.listen()
        options = ["--preload", "--workers=3", f"--bind=fd://{listener.fileno()}"]
        options += [f"--timeout={PATIENCE}", "--no-control-socket", "semantic_search:Search()"]
        with serving(daemon, "gunicorn", *options, pass_fds=[listener.fileno()]):
            listener.close()
            yield


def test_search_answers_by_meaning_while_its_table_is_republished(folder):
    from_the_hub("sentence-transformers/all-MiniLM-L6-v2", "model.safetensors")
    web, done, seen, last = folder / "web", threading.Event(), set(), 2

    def index(version):
        """Every version has its own order, so one's vectors with another's texts would be wrong."""
        lines = np.roll(PASSAGES, 3 * version)
        (folder / "passages").write_text("".join(f"{line} {version}\n" for line in lines), "utf-8")
        python(daemon, "semantic_search.py", folder / "passages")

    def version_that_answers(question):
        found = ask(web, question)
        texts, versions = zip(*(hit["text"].rsplit(" ", 1) for hit in found), strict=True)
        assert texts[0] == PASSAGES[QUESTIONS[question]]
        assert len(set(texts)) == 3
        assert len(set(versions)) == 1
        return int(versions[0])

    def keep_asking():
        while not done.is_set():
            seen.update(map(version_that_answers, QUESTIONS))

    with Daemon(folder) as daemon:
        python(daemon, "minilm.py")
        index(0)
        with web_server(daemon, web), ThreadPoolExecutor() as pool:
            load = [pool.submit(keep_asking) for _ in range(3)]
            try:
                wait_until(lambda: seen or any(user.done() for user in load), "it answers")
                for version in range(1, last + 1):
                    index(version)
                    assert version_that_answers("sailing upwind") == version
            finally:
                done.set()
            for user in load:
                user.result()
        assert {0} < seen


def test_a_dask_cluster_of_two_nodes_finds_the_rows_that_numpy_does(folder):
    from distributed import Client, LocalCluster

    # Small whole numbers make the scores exact, and make ties, which go to the earlier row.
    table, queries = (
        np.random.default_rng(rows).integers(-4, 5, (rows, 16)).astype(np.float32)
        for rows in (2001, 1000)
    )
    np.save(folder / "table.npy", table)
    np.save(folder / "queries.npy", queries)
    local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    local["scheduler_kwargs"] = {"dashboard": False}
    with ExitStack() as stack:
        nodes = []
        for name in "ab":
            (folder / name).mkdir()
            nodes.append(stack.enter_context(Daemon(folder / name)))
        cluster = stack.enter_context(LocalCluster(n_workers=0, processes=False, **local))
        worker = ["dask", "worker", cluster.scheduler_address, "--host=127.0.0.1", "--nthreads=1"]
        worker += ["--no-nanny", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
        for node in nodes * 2:
            stack.enter_context(serving(node, *worker, f"--local-directory={folder}"))
        stack.enter_context(Client(cluster)).wait_for_workers(4, PATIENCE)

        files = folder / "table.npy", folder / "queries.npy"
        printed = python(nodes[0], "dask_search.py", cluster.scheduler_address, *files)
        expected = np.argsort(-(queries @ table.T), axis=1, kind="stable")[:, :5]
        np.testing.assert_array_equal(np.loadtxt(printed.splitlines()), expected)
        for node in nodes:
            metrics = Arrayctl(node.socket).ok("metrics").stdout.decode()
            assert '{cache="name",result="hit"} 16\n' in metrics  # one for each batch of queries
            assert not names_in(node)
