"""map, comparators and graphs, from Python callables."""

import functools
import math
import pickle
import threading

import arrayd as xp
import numpy as np
import pytest

pytestmark = pytest.mark.backend
OFFSET = 1


def values(x):
    return xp.to_numpy(x).tolist()


def affine(x, scale=2):
    return x * scale + 1


class Affine:
    __hash__ = None

    def __init__(self, scale):
        self.scale = scale

    def __call__(self, x):
        return affine(x, self.scale)


@xp.graph
def decorated(x):
    return affine(x)


tracers = pytest.mark.parametrize(
    "trace", [lambda fn: functools.partial(xp.map, fn), xp.graph], ids=["map", "graph"]
)


@tracers
@pytest.mark.parametrize(
    "fn",
    [
        affine,
        lambda x: 1 + 2 * x,
        functools.partial(affine, scale=2),
        Affine(2),
        Affine(2).__call__,
    ],
)
def test_any_callable_is_traced(trace, fn):
    assert values(trace(fn)(xp.arange(3))) == [1, 3, 5]


@tracers
def test_changed_state_is_never_served_from_an_old_trace(trace, monkeypatch):
    model, weights, settings = Affine(1), xp.asarray([0, 0]), {"sign": 1}
    run = trace(lambda x: settings["sign"] * (model(x) + weights[::-1] + OFFSET))
    x = xp.asarray([1, 2])
    assert values(run(x)) == values(run(x)) == [3, 4]
    model.scale = 10
    assert values(run(x)) == [12, 22]
    monkeypatch.setitem(globals(), "OFFSET", 2)
    assert values(run(x)) == [13, 23]
    weights += 100
    assert values(run(x)) == [113, 123]
    weights[1:][0] = 200
    assert values(run(x)) == [213, 123]
    weights = xp.asarray([0, 0])
    assert values(run(x)) == values(run(x)) == [13, 23]
    other = xp.attach(xp.share(weights, writable=True))
    assert values(run(x)) == [13, 23]
    other[...] = 1
    settings["sign"] = 1
    assert values(run(x)) == [14, 24]
    settings["sign"] = -1
    assert values(run(x)) == [-14, -24]


@tracers
def test_equal_numbers_of_another_kind_or_sign_are_changed_state(trace):
    model = Affine(None)
    run, x = trace(lambda x: x * model.scale), xp.asarray([True])
    for model.scale in [True, 1, 1.0, 0.0, -0.0, 0j]:
        assert repr(values(run(x))) == repr((np.asarray([True]) * model.scale).tolist())


@tracers
@pytest.mark.parametrize(
    "fn",
    [
        lambda x: x if x > 0 else -x,
        lambda x: (x > 0) and (x < 2),
        lambda x: not x,
        lambda x: 0 < x < 2,
        lambda x: max(x, 0),
        lambda x: (x, 1) < (x + 1, 2),
    ],
)
def test_branching_on_a_traced_value_says_to_use_where(trace, fn):
    with pytest.raises(xp.TracingError, match="where"):
        trace(fn)(xp.asarray(1))


@tracers
@pytest.mark.parametrize("make", [lambda: xp.ones(2, device="host"), lambda: np.ones(2)])
@pytest.mark.parametrize(
    "use", [lambda x, w: x + w, lambda x, w: w * x, xp.maximum, lambda x, w: w]
)
def test_a_captured_host_array_is_a_placement_error(trace, make, use):
    captured = make()
    with pytest.raises(xp.ArraydError) as caught:
        trace(lambda x: use(x, captured))(xp.ones(2))
    assert caught.value.code == "PLACEMENT_MISMATCH"


@tracers
def test_an_operand_that_is_numpys_or_is_written_meanwhile_is_refused(trace):
    with pytest.raises(xp.PlacementError):
        trace(affine)(np.ones(2))
    x = xp.ones(2)
    with pytest.raises(xp.TracingError, match="wrote"):
        trace(lambda v: (v + 1, x.fill(0))[0])(x)


@pytest.mark.parametrize("device", ["device", "host"])
@pytest.mark.parametrize(
    "fn",
    [
        lambda a, b: (a + b, a - b, 3 - a, a * b, a / b, 3 / b, a // b, 7 // b, a % b, 7 % b),
        lambda a, b: (a**2, 2**b, -a, +a, abs(a), ~a, a & b, 6 | a, 5 ^ b, a << 1, 1 << b, a >> 1),
        lambda a, b: (a < b, a <= 2, a < 2, a >= b, a == b, a != 2, a * np.float32(0.5)),
        lambda a, b: (xp.where(a > 0, b, 0.5), xp.clip(a, -1, b), xp.clip(a, max=1), xp.exp(b)),
        lambda a, b: (xp.astype(a, xp.float32), xp.astype(a / b, (a + b).dtype), a, b + 0 * a),
        lambda a, b: (*divmod(a, b), a.clip(0, 1), (a * 1j).conj().imag),
    ],
)
def test_a_map_gives_what_the_same_code_gives_on_arrays(fn, device):
    a = xp.asarray([[-3], [2]], dtype=xp.int8, device=device)
    b = xp.asarray([1, 2, 3], dtype=xp.uint8, device=device)
    for i, eager in enumerate(fn(a, b)):
        mapped = xp.map(lambda a, b, i=i: fn(a, b)[i], a, b)
        assert (mapped.dtype, mapped.device) == (eager.dtype, eager.device)
        assert values(mapped) == values(xp.broadcast_to(eager, (2, 3)))


def test_a_map_is_one_launch_and_may_ignore_its_operands():
    x, w = xp.arange(2.0), xp.asarray([5.0, 6.0])
    launches = xp.info()["launches"]
    y = xp.map(lambda v: sum(v * w + 1 for _ in range(20)), x)
    assert xp.info()["launches"] == launches + 1
    assert values(y) == [20, 140]
    assert values(xp.map(lambda v: 7, x)) == [7, 7]
    assert values(xp.map(lambda v: w, x)) == [5, 6]
    assert values(xp.map(lambda v: xp.map(affine, v), x)) == [1, 3]


def test_misuse_in_a_map_is_refused():
    x, count, kept = xp.ones(2), xp.asarray(0.0), []

    def counting(v):
        before = v + count
        count[...] += 1
        return before

    xp.map(lambda v: kept.append(v) or v, x)
    for fn, says in [
        (counting, "wrote"),
        (lambda v: v + kept[0], "another"),
        (lambda v: kept[0], "another"),
        (lambda v: None, "NoneType"),
        (lambda v: math.sqrt(v), "arrayd's functions"),
        (lambda v: xp.sum(v), "only elementwise"),
        (lambda v: (1, 2), "one value"),
        (lambda v: functools.reduce(lambda a, _: a + v, range(5000)), "256"),
    ]:
        with pytest.raises(xp.ArraydError, match=says):
            xp.map(fn, x)


@pytest.mark.parametrize("descending", [False, True])
def test_a_comparator_sees_tuples_and_present_state(descending):
    rng = np.random.default_rng(1)
    first, second = rng.integers(0, 9, (2, 50)).tolist()
    pivot = xp.asarray(0)

    def less(lhs, rhs):
        a, b = abs(lhs[0] - pivot), abs(rhs[0] - pivot)
        return (a < b) | ((a == b) & (lhs[1] > rhs[1]))

    for centre in [3, 6]:
        pivot[...] = centre
        rows = zip(first, second, strict=True)
        rows = sorted(rows, key=lambda r, c=centre: (abs(r[0] - c), -r[1]), reverse=descending)
        arrays = xp.asarray(first), xp.asarray(second)
        got = xp.sort_together(*arrays, less=less, descending=descending)
        assert list(zip(*map(values, got), strict=True)) == rows


def test_without_a_comparator_the_first_arrays_are_the_keys():
    arrays = xp.asarray([1, 0, 1, 0]), xp.asarray([4, 3, 2, 1])
    assert values(xp.sort_together(*arrays)[1]) == [3, 1, 4, 2]
    assert values(xp.sort_together(*arrays, num_keys=2)[1]) == [1, 3, 2, 4]
    assert values(xp.sort_together(*arrays, descending=True)[1]) == [4, 2, 3, 1]


def test_a_comparator_that_compares_tuples_or_captures_the_host_is_refused():
    x, host = xp.arange(3), xp.asarray(1, device="host")
    with pytest.raises(TypeError, match="where"):
        xp.sort_together(x, x, less=lambda lhs, rhs: lhs < rhs)
    with pytest.raises(xp.ArraydError, match="PLACEMENT_MISMATCH"):
        xp.sort_together(x, less=lambda lhs, rhs: lhs[0] * host < rhs[0])


def test_a_graph_whose_trace_is_unchanged_is_not_recorded_again():
    w, x = xp.ones((2, 2)), xp.ones(2)
    g = xp.graph(lambda x: x @ w.T)
    g(x)
    (first,) = g._recordings.values()
    assert values(g(x + 1)) == [4, 4]
    assert list(g._recordings.values()) == [first]


def test_a_graph_holds_a_bounded_number_of_recordings():
    g = xp.graph(affine)
    xp.sync()
    handles = xp.info()["handles"]
    for length in range(30):
        assert values(g(xp.ones(length))) == [3] * length
    assert xp.info()["handles"] <= handles + 8
    del g
    assert xp.info()["handles"] <= handles


def test_a_graph_takes_other_arguments_nests_and_binds_as_a_method():
    class Model:
        @xp.graph
        def forward(self, x, times, *, pair=False):
            y = decorated(x) * times
            return [y, x] if pair else y

    x = xp.arange(2)
    assert values(Model().forward(x, 2)) == [2, 6]
    assert [values(y) for y in Model().forward(x, 3, pair=True)] == [[3, 9], [0, 1]]
    assert values(xp.graph(lambda: xp.ones(1))()) == [1]
    assert isinstance(xp.graph(lambda x: (x,))(x), tuple)
    with pytest.raises(TypeError, match="dict"):
        xp.graph(lambda x: {"y": x})(x)


def test_a_graph_writes_only_to_arrays_of_its_own():
    start = xp.zeros(2)

    def accumulate(x, own):
        total = own(start)
        total += x
        total[0] = -1
        return total

    g = xp.graph(accumulate)
    with pytest.raises(xp.ReadOnlyError, match=r"xp\.capture"):
        g(xp.ones(2), lambda x: x)
    for _ in range(3):
        assert values(g(xp.ones(2), lambda x: xp.capture(x).copy())) == [-1, 1]
    assert xp.capture(start) is start
    assert values(start) == [0, 0]


def test_threads_share_a_graph():
    results = {}

    def work(n):
        results[n] = [values(decorated(xp.full(n % 2 + 1, n))) for _ in range(20)]

    threads = [threading.Thread(target=work, args=(n,)) for n in range(4)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert results == {n: [[2 * n + 1] * (n % 2 + 1)] * 20 for n in range(4)}


def test_a_recorded_graph_is_frozen_and_runs_no_python():
    w, calls = xp.asarray([1.0, 2.0]), []
    frozen = xp.graph(lambda x: calls.append(1) or (x * w, xp.sum(x))).record(xp.zeros(2))
    w += 100
    frozen.publish("model", transient=True)
    xp.publish("same model", frozen, transient=True)
    for g in [frozen, xp.open_graph("model"), xp.open_graph("same model")]:
        assert (g.input_count, g.output_count) == (1, 2)
        assert [values(y) for y in g(xp.asarray([3.0, 4.0]))] == [[3, 8], 7]
    assert calls == [1]
    with pytest.raises(TypeError, match="record"):
        xp.publish("model", decorated)


def test_a_recorded_graph_checks_its_inputs():
    frozen = decorated.record(xp.ones(2))
    for inputs, code in [
        ([xp.ones(3)], "SHAPE_MISMATCH"),
        ([xp.ones(2, dtype=xp.float32)], "DTYPE_MISMATCH"),
        ([xp.ones(2, device="host")], "PLACEMENT_MISMATCH"),
        ([np.ones(2)], "PLACEMENT_MISMATCH"),
        ([], "INVALID_ARGUMENT"),
    ]:
        with pytest.raises(xp.ArraydError, match=code):
            frozen(*inputs)
    with pytest.raises(TypeError):
        frozen(1.0)


def test_a_graph_pickles_as_its_callable_and_a_recording_says_to_publish():
    assert pickle.loads(pickle.dumps(decorated)) is decorated
    assert values(pickle.loads(pickle.dumps(xp.graph(Affine(3))))(xp.arange(2))) == [1, 4]
    with pytest.raises(TypeError, match="open_graph"):
        pickle.dumps(decorated.record(xp.ones(1)))


def test_the_like_functions_take_traced_values():
    def pick(e):
        return xp.where(e > 1, xp.full_like(e, 2.5), xp.ones_like(e)) + xp.zeros_like(e)

    x = xp.arange(3, dtype=xp.int8)
    for y in (xp.map(pick, x), xp.graph(pick)(x)):
        assert (y.dtype, values(y)) == (xp.int8, [1, 1, 2])
    with pytest.raises(OverflowError):
        xp.map(lambda e: xp.full_like(e, 300), x)


def test_a_graph_owns_an_array_that_is_like_its_input():
    def shifted(x):
        y = xp.zeros_like(x, xp.float32)
        y[1:] += x.real[:-1]
        return y

    recorded = xp.graph(shifted).record(xp.ones(3, complex))
    for start in (1, 5):
        assert values(recorded(xp.arange(start, start + 3) + 1j)) == [0, start, start + 1]
