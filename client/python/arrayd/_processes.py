"""How arrays leave a process: by token through multiprocessing, and by value through pickle."""

from __future__ import annotations

import pickle
from multiprocessing.reduction import ForkingPickler
from typing import Any

from . import _core
from ._array import Array
from ._devices import connection_at, resolve
from ._dtypes import DType
from ._transfer import read_bytes

# A task may wait in a pool's queue for hours, but what a killed program left there must soon go.
_TOKEN_SECONDS = 86400
_LINGER_SECONDS = 600


def _by_token(x: Array) -> tuple[Any, ...]:
    token = _core.share(x, not x.read_only, _TOKEN_SECONDS, _LINGER_SECONDS)
    return from_token, (x._connection.socket, token)


def from_token(socket: str, token: str) -> Array:
    return _core.attach(connection_at(socket), token)


def by_value(x: Array, protocol: int) -> tuple[Any, ...]:
    data = read_bytes(x)
    values = pickle.PickleBuffer(data) if protocol >= 5 else data
    return from_values, (str(x.device), x.dtype, x.shape, values)


def from_values(device: str, dtype: DType, shape: tuple[int, ...], values: Any) -> Array:
    """Stored pickles name this function, so its place and its parameters must not change."""
    return _core.upload(*resolve(device), dtype, shape, values)


ForkingPickler.register(Array, _by_token)
