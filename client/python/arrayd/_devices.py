"""Connections to daemons, and the two places that each of them offers for an array."""

from __future__ import annotations

import operator
import os
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypeAlias

from . import _core
from ._errors import PLACEMENTS, ArraydError, error

if TYPE_CHECKING:
    from ._array import Array

__all__ = ["Device", "activity", "connect", "disconnect", "flush", "info", "metrics", "sync"]

DEVICE, HOST = 1, 2  # ad_placement
_BY_NAME = {"device": DEVICE, "host": HOST}

DeviceLike: TypeAlias = "Device | str | None"
Home: TypeAlias = tuple[_core.Connection, int]  # a Device, in the form that the extension takes

# A process has one connection to each daemon, so that all its arrays there can be mixed.
_connections: dict[str, _core.Connection] = {}
_default: _core.Connection | None = None
_entered: ContextVar[tuple[Home, ...]] = ContextVar("arrayd_devices", default=())


class Device:
    """Where an array is: on a daemon's device, or in host memory that it shares with this process.

    It equals its name, "device" or "host". Inside `with device:` it is the default for new arrays,
    in that thread or task.
    """

    __module__ = "arrayd"
    __slots__ = ("_home",)

    def __init__(self, home: Home) -> None:
        self._home = home

    @property
    def socket(self) -> str:
        """The path of its daemon's socket."""
        return self._home[0].socket

    @property
    def host(self) -> Device:
        """The same daemon's host memory."""
        return Device((self._home[0], HOST))

    def __str__(self) -> str:
        return str(PLACEMENTS[self._home[1]])

    def __repr__(self) -> str:
        name = repr(str(self))
        return name if self._home[0] is _default else f"<{name} at {self.socket}>"

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Device):
            return self._home == other._home
        return isinstance(other, str) and str(self) == other

    def __hash__(self) -> int:
        return hash(str(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self.socket, self._home[1])

    def __enter__(self) -> Device:
        _entered.set((*_entered.get(), self._home))
        return self

    def __exit__(self, *_: object) -> None:
        _entered.set(_entered.get()[:-1])


def _establish(fresh: _core.Connection) -> _core.Connection:
    connection = _connections.get(fresh.socket, fresh)
    try:
        _core.flush(connection)  # dials, if need be
    except ArraydError as failure:
        raise error(kind=type(failure), **vars(failure) | {"op": "connect"}) from None
    return _connections.setdefault(fresh.socket, connection)


def connection_at(socket: str) -> _core.Connection:
    """The connection to a socket that another process named. It changes no default."""
    if known := _connections.get(socket):
        return known
    usual = _core.connect_later(None, -1)  # this one can start its daemon
    return _establish(usual if usual.socket == socket else _core.connect_later(socket, -1))


def _restore(socket: str, placement: int) -> Device:
    return Device((connection_at(socket), placement))


def connect(socket: str | os.PathLike[str] | None = None, gpu: int | None = None) -> Device:
    """The device of the daemon at `socket`, or of the one for GPU number `gpu`.

    Pass the result as `device=`, or use it in a `with`. The first daemon that a process reaches is
    its default. With no arguments, which is also what happens if it never calls this, that is the
    one at $ARRAYD_SOCKET, else the system's for $ARRAYD_GPU, else the user's own, which is started.
    """
    global _default
    if socket is not None and gpu is not None:
        raise error("INVALID_ARGUMENT", "connect", "it takes a socket or a GPU, not both.")
    if gpu is not None and operator.index(gpu) < 0:
        raise error("INVALID_ARGUMENT", "connect", f"{gpu} is not a GPU's number.")
    path = socket if not socket else os.path.abspath(socket)
    connection = _establish(_core.connect_later(path, -1 if gpu is None else gpu))
    _default = _default or connection
    return Device((connection, DEVICE))


def disconnect(device: DeviceLike = None) -> None:
    """Finishes queued calls and forgets the connection, so that a later call makes a new one.

    The old one closes when the last array and Device that use it have gone.
    """
    global _default
    if not (isinstance(device, Device) or _default or _entered.get()):
        return
    connection = resolve(device)[0]
    if _connections.get(connection.socket) is connection:
        del _connections[connection.socket]
    if _default is connection:
        _default = None
    _core.sync(connection)


def resolve(device: DeviceLike, like: Array | None = None) -> Home:
    """What `device=` means. None, and the daemon of a name, follow `like` or else the default."""
    if device is not None and isinstance(device, Device):
        return device._home
    if like is not None:
        home = like._connection, like._placement
    elif entered := _entered.get():
        home = entered[-1]
    else:
        home = (_default or connect()._home[0]), DEVICE
    if device is None:
        return home
    if isinstance(device, str) and device in _BY_NAME:
        return home[0], _BY_NAME[device]
    hint = 'Use "device", "host", or what xp.connect() returned.'
    raise error("INVALID_ARGUMENT", "", f"{device!r} is not a device.", hint)


def devices() -> tuple[Device, ...]:
    resolve(None)
    return tuple(Device((c, place)) for c in _connections.values() for place in (DEVICE, HOST))


def _meant(device: DeviceLike) -> list[_core.Connection]:
    return list(_connections.values()) if device is None else [resolve(device)[0]]


def flush(device: DeviceLike = None) -> None:
    """Sends queued calls without waiting for them: to one device's daemon, or to every one."""
    for connection in _meant(device):
        _core.flush(connection)


def sync(device: DeviceLike = None) -> None:
    """Waits for every call so far, and raises the first failure that nothing has reported yet."""
    for connection in _meant(device):
        _core.sync(connection)


def info(device: DeviceLike = None) -> dict[str, Any]:
    """The daemon's version, back end, memory and limits, and this connection's counters."""
    return _core.info(resolve(device)[0])


def activity(device: DeviceLike = None) -> list[dict[str, Any]]:
    """The daemon's other connections, oldest first. Most users see only their own."""
    return _core.activity(resolve(device)[0])


def metrics(device: DeviceLike = None) -> str:
    """The daemon's metrics, in Prometheus's text format."""
    return _core.metrics(resolve(device)[0])
