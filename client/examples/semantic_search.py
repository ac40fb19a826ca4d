"""Semantic search by forked web workers, which share one encoder and one table.

    python minilm.py
    python semantic_search.py passages.txt      # again whenever it changes, even under load
    gunicorn --preload --workers 8 'semantic_search:Search()'
    curl 'localhost:8000/?q=why+does+dough+rise'

The file has one passage a line.
"""

import json
import sys
from collections.abc import Iterable
from itertools import accumulate
from pathlib import Path
from urllib.parse import parse_qs
from wsgiref.types import StartResponse, WSGIEnvironment

import arrayd as xp
import numpy as np
from minilm import Encoder

NAME = "passages"
K = 3
BATCH = 64


def index(passages: list[str]) -> None:
    """Texts and vectors are published together, so no reader gets one without the other."""
    encode = Encoder()
    vectors = [encode(passages[i : i + BATCH]) for i in range(0, len(passages), BATCH)]
    texts = [passage.encode() for passage in passages]
    table = {
        "vectors": xp.concat(vectors),
        "text": xp.asarray(memoryview(b"".join(texts)), device="host"),
        "starts": xp.asarray([0, *accumulate(map(len, texts))], device="host"),
    }
    xp.publish(NAME, table)


class Table:
    """One version. It stays whole for as long as it is held, whatever is published meanwhile."""

    def __init__(self) -> None:
        members = xp.open_group(NAME)
        self.vectors = members["vectors"]
        # Host arrays are mapped, so the workers share these too.
        self.text, self.starts = np.asarray(members["text"]), np.asarray(members["starts"])

    def passage(self, row: int) -> str:
        return self.text[self.starts[row] : self.starts[row + 1]].tobytes().decode()

    def nearest(self, query: xp.Array) -> list[dict[str, str | float]]:
        k = min(K, self.vectors.shape[0])
        scores, rows = xp.to_numpy(*xp.topk(query @ self.vectors.T, k))
        found = zip(scores.tolist(), rows.tolist(), strict=True)
        return [{"text": self.passage(row), "score": score} for score, row in found]


class Search:
    """The WSGI application. It is made before gunicorn forks, and its arrays work after."""

    def __init__(self) -> None:
        self.encode = Encoder()
        self.table = Table()

    def __call__(self, request: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
        question = parse_qs(request["QUERY_STRING"]).get("q")
        if not question:
            respond("400 Bad Request", [("Content-Type", "text/plain")])
            return [b"Ask with /?q=WORDS\n"]
        if not xp.is_current(self.table.vectors):
            self.table = Table()
        found = self.table.nearest(self.encode(question[:1])[0])
        respond("200 OK", [("Content-Type", "application/json")])
        return [json.dumps(found).encode()]


if __name__ == "__main__":
    index(Path(sys.argv[1]).read_text(encoding="utf-8").splitlines())
