"""Named arrays, and tokens that hand a live array to another process."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any

from . import _core
from ._array import Array
from ._devices import DeviceLike, resolve
from ._errors import PLACEMENTS, error
from ._graphs import Graph, RecordedGraph

__all__ = [
    "attach",
    "grant",
    "is_current",
    "list_names",
    "open",
    "open_group",
    "publish",
    "remove",
    "share",
]

_AUDIENCES = ("owner", "group", "everyone")  # by ad_audience


def publish(
    name: str, x: Array | Mapping[str, Array] | RecordedGraph, *, transient: bool = False
) -> None:
    """Makes `name` hold a snapshot of an array, a dict of arrays or a recorded graph, atomically.

    It is on disk when this returns, unless it is `transient`. Holders of an older version keep it.
    """
    if isinstance(x, Mapping):
        _core.publish_group(name, tuple(x), tuple(x.values()), bool(transient))
    elif isinstance(x, RecordedGraph):
        x.publish(name, transient=transient)
    elif isinstance(x, Graph):
        message = "a graph that follows its callable's state has nothing fixed to store."
        raise error("DTYPE_MISMATCH", "publish", message, "Publish graph.record(*inputs).")
    else:
        _core.publish(name, x, bool(transient))


def open(name: str, *, device: DeviceLike = None) -> Array:
    """A read-only handle to the one copy of a published array. "user:name" reaches another user's.

    `device` picks the daemon. The array is in the placement that it was published from.
    """
    return _core.open(resolve(device)[0], name)


def open_group(
    name: str, members: Iterable[str] | None = None, *, device: DeviceLike = None
) -> dict[str, Array]:
    """Members of a published dict, all from one version: those that are named, or every one."""
    connection = resolve(device)[0]
    if isinstance(members, str):
        members = [members]
    if members is not None:
        wanted = tuple(members)
        return dict(zip(wanted, _core.open_group(connection, name, wanted), strict=True))
    while True:  # until the name is not republished between the listing and the opening
        listed = _members(connection, name)
        try:
            group = open_group(name, listed[1] or [""], device=device)
        except LookupError:
            if _members(connection, name) == listed:
                raise
        else:
            if _members(connection, name) == listed:
                return group


def _members(connection: _core.Connection, name: str) -> tuple[set[int], list[str]]:
    rows = _core.list_names(connection, name)
    return {row["version"] for row in rows}, [row["member"] for row in rows]


def is_current(x: Array) -> bool:
    """Whether the name that x was opened from still holds that version."""
    return _core.is_current(x)


def grant(
    name: str, *, group: str | int | None = None, everyone: bool = False, device: DeviceLike = None
) -> None:
    """Sets who else may open a name: a Unix group, everyone or, with neither, no one."""
    if everyone and group is not None:
        raise error("INVALID_ARGUMENT", "grant", "it takes a group or everyone, not both.")
    if isinstance(group, str):
        import grp

        try:
            group = grp.getgrnam(group).gr_gid
        except KeyError:
            raise error("NOT_FOUND", "grant", f"there is no Unix group {group!r}.") from None
    audience = "everyone" if everyone else "owner" if group is None else "group"
    _core.grant(resolve(device)[0], name, _AUDIENCES.index(audience), group or 0)


def remove(name: str, *, device: DeviceLike = None) -> None:
    """Removes a name. Arrays that are open keep their values."""
    _core.remove(resolve(device)[0], name)


def list_names(name: str | None = None, *, device: DeviceLike = None) -> list[dict[str, Any]]:
    """A dict for every array that this user may open, or for those of one name.

    They are ordered by owner, name and member.
    """
    connection = resolve(device)[0]
    rows = _core.list_names(connection) if name is None else _core.list_names(connection, name)
    for row in rows:
        row.update(audience=_AUDIENCES[row["audience"]], device=PLACEMENTS[row.pop("placement")])
    return rows


def share(
    x: Array, *, writable: bool = False, seconds: float = 600, linger: float | None = None
) -> str:
    """A secret token, which one attach() in any process turns into an array on the same memory.

    It holds the memory for `seconds`, even if this process goes; or with `linger`, for at most that
    long after it has gone. The receiver sees every write made before this call. After that, each
    side calls sync() before it tells the other to go on.
    """
    if seconds <= 0 or (linger is not None and linger <= 0):
        raise error("INVALID_ARGUMENT", "share", "a token must last for more than 0 seconds.")
    return _core.share(x, bool(writable), math.ceil(seconds), math.ceil(linger or 0))


def attach(token: str, *, device: DeviceLike = None) -> Array:
    """The array that share() made a token for. `device` picks the daemon."""
    return _core.attach(resolve(device)[0], token)
