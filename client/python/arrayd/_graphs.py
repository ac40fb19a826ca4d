"""Graphs: a callable's ops on whole arrays, checked once and replayed by one request."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from contextvars import ContextVar, copy_context
from types import MethodType
from typing import Any, NoReturn

from . import _core
from ._array import Array
from ._devices import DeviceLike, resolve
from ._errors import TracingError, error
from ._operands import is_numpy, refuse, require
from ._tracing import check_unwritten, count_writes

__all__ = ["Graph", "RecordedGraph", "capture", "graph", "open_graph"]

_RECORDINGS_KEPT = 8
under_way: ContextVar[RecordedGraph | None] = ContextVar("arrayd_recording", default=None)


class RecordedGraph(_core.GraphBase):
    """Fixed ops, with the arrays and numbers that they captured. Call it with its input arrays.

    Graph.record() and open_graph() make these. A call runs no Python.
    """

    __module__ = "arrayd"
    __slots__ = ("__weakref__",)

    def publish(self, name: str, *, transient: bool = False) -> None:
        """Stores it for open_graph(), as publish() does an array."""
        _core.graph_publish(name, self, bool(transient))

    def __reduce__(self) -> NoReturn:
        hint = "Publish it, and call xp.open_graph(name) in the other process."
        raise error(
            "UNSUPPORTED", "pickle", "a recorded graph cannot be pickled.", hint, TracingError
        )


def refuse_input(position: int, value: object) -> NoReturn:
    """The extension calls this for an argument of a RecordedGraph that is no array."""
    refuse("replay", value, position)


class Graph:
    """What graph() returns."""

    __module__ = "arrayd"

    def __init__(self, fn: Callable[..., Any]) -> None:
        if not callable(fn):
            raise error("DTYPE_MISMATCH", "graph", f"a {type(fn).__name__} is not callable.")
        functools.update_wrapper(self, fn, updated=())
        self._fn = fn
        self._recordings: dict[object, RecordedGraph] = {}  # by the inputs' traits, oldest first

    def __call__(self, /, *args: Any, **options: Any) -> Any:
        inputs = [x for x in args if isinstance(x, Array) or is_numpy(x, "ndarray")]
        require("graph", *inputs)  # or NumPy would quietly do the work
        if not inputs or under_way.get() is not None:
            return self._fn(*args, **options)
        key = (inputs[0]._connection, *[(x.shape, x.dtype._code) for x in inputs])
        earlier = self._recordings.get(key)
        writes = count_writes(inputs)
        recording = self._trace(inputs[0], args, options, earlier)
        check_unwritten("graph", writes)
        if recording is not earlier:
            # A new dict, since other threads may be reading this one.
            others = [pair for pair in self._recordings.items() if pair[0] != key]
            self._recordings = dict([*others, (key, recording)][-_RECORDINGS_KEPT:])
        return recording(*inputs)

    def record(self, *inputs: Array) -> RecordedGraph:
        """Traces the callable once, for arrays of these shapes and dtypes, and freezes that."""
        if not inputs:
            raise error("INVALID_ARGUMENT", "graph", "it needs at least one array.")
        require("graph", *inputs)
        return self._trace(inputs[0], inputs, {}, None)

    def _trace(
        self,
        first: Array,
        args: tuple[Any, ...],
        options: dict[str, Any],
        earlier: RecordedGraph | None,
    ) -> RecordedGraph:
        recording = _core.graph_make(RecordedGraph, first._connection)
        stand_ins = [_core.graph_input(recording, x) if isinstance(x, Array) else x for x in args]
        context = copy_context()  # so that not even Ctrl-C can leave a recording under way
        context.run(under_way.set, recording)
        result = context.run(self._fn, *stand_ins, **options)
        several = isinstance(result, tuple | list)
        outputs = result if several else (result,)
        for x in outputs:
            if not isinstance(x, Array) and not is_numpy(x, "ndarray"):
                message = f"the callable gave a {type(x).__name__} where an array is needed."
                raise error(
                    "DTYPE_MISMATCH", "graph", message, "Return an array, or a tuple of them."
                )
        return _core.graph_finish(recording, outputs, several, earlier)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> str | tuple[Any, ...]:
        name = getattr(self, "__qualname__", "")
        if getattr(sys.modules.get(self.__module__), name, None) is self:
            return name  # as a decorator, it has taken the name by which its function would pickle
        return Graph, (self._fn,)


def graph(fn: Callable[..., Any]) -> Graph:
    """fn, with its ops on the device sent as one request. It returns an array, or a tuple of them.

    fn is traced on every call, so it sees any change of state, and the daemon's recording is used
    again if the trace is the same. Its record() method gives a frozen graph, which runs no Python.
    """
    return Graph(fn)


def capture(x: Array, /) -> Array:
    """While a graph is traced, a stand-in for x, so that ops on it alone are recorded too.

    A copy of it belongs to the graph, which may write to that. At any other time this gives x.
    """
    require("capture", x)
    recording = under_way.get()
    return x if recording is None else _core.graph_capture(recording, x)


def open_graph(name: str, *, device: DeviceLike = None) -> RecordedGraph:
    """A published graph. Processes that open it share one copy of the arrays that it captured."""
    return _core.graph_make(RecordedGraph, resolve(device)[0], name)
