"""Indexing and assignment, against NumPy."""

import arrayd as xp
import numpy as np
import pytest
from compare import same
from harness import Daemon
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

pytestmark = pytest.mark.backend

seeded = settings(
    max_examples=150,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
bounds = st.none() | st.integers(-6, 6) | st.sampled_from([-(2**63), 2**63 - 1, -(2**70), 2**70])
slices = st.builds(slice, bounds, bounds, bounds.filter(lambda step: step != 0))


@st.composite
def keys(draw, shape):
    """Mostly right for the shape, and now and then out of range or too long."""
    items, axis = [], 0
    for _ in range(draw(st.integers(0, len(shape) + 2))):
        kind = draw(st.sampled_from("iissaaamn.f"))
        length = shape[axis] if axis < len(shape) else 1
        places = st.integers(-length, max(length - (draw(st.integers(0, 15)) > 0), -length))
        if kind in "isam" and axis >= len(shape) and draw(st.integers(0, 7)):
            continue
        if kind == "i":
            items.append(draw(places))
        elif kind == "s":
            items.append(draw(slices))
        elif kind == "a":
            form = draw(st.sampled_from([(1,), (2,), (2,), (3, 1), (3, 2)]))
            dtype = draw(st.sampled_from([np.int8, np.int64]))
            items.append(draw(hnp.arrays(dtype, form, elements=places)))
        elif kind == "m":
            items.append(draw(hnp.arrays(bool, shape[axis : axis + draw(st.integers(1, 2))])))
            axis += items[-1].ndim - 1
        elif kind == ".":
            items.append(...)
            axis = draw(st.integers(min(axis, len(shape)), len(shape)))
        else:
            items.append(None if kind == "n" else draw(st.booleans()))
        axis += kind in "isam"
    return tuple(items)


@st.composite
def cases(draw):
    """Equal views on either side, a key for each, and the arrays that they are views of."""
    shape = draw(hnp.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=4))
    base = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    ours = xp.asarray(base)
    order = draw(st.permutations(range(len(shape))))
    flips = (*(slice(None, None, draw(st.sampled_from([1, -1]))) for _ in shape), ...)
    view, our_view = (x.transpose(order)[flips] for x in (base, ours))
    key = draw(keys(view.shape))
    as_list = draw(st.booleans())
    our_key = tuple(
        (item.tolist() if as_list and item.size else xp.asarray(item))
        if isinstance(item, np.ndarray)
        else item
        for item in key
    )
    return base, view, key, ours, our_view, our_key


def numpy_selects(view, key):
    """None if the key is at fault. Until 2.3, NumPy only warns of a bad index into nothing."""
    try:
        return view[key]
    except (IndexError, DeprecationWarning):
        return None


@pytest.mark.filterwarnings("error::DeprecationWarning")
@seeded
@given(cases())
def test_reading(case):
    base, view, key, ours, our_view, our_key = case
    expected = numpy_selects(view, key)
    if expected is None:
        with pytest.raises(IndexError):
            our_view[our_key]
        return
    got = our_view[our_key]
    same(got, expected)
    base += 100  # a view follows, and a copy does not
    ours += 100
    same(got, expected)


@pytest.mark.filterwarnings("error::DeprecationWarning")
@seeded
@given(cases(), st.data())
def test_assigning(case, data):
    base, view, key, ours, our_view, our_key = case
    selected = numpy_selects(view, key)
    if selected is None:
        with pytest.raises(IndexError):
            our_view[our_key] = -1
        same(ours, base)
        return
    how = data.draw(st.sampled_from(["number", "array", "broadcast", "itself", "+=", "add.at"]))
    shape = selected.shape[-1:] if how == "broadcast" else selected.shape
    value = -np.arange(1, np.prod(shape, dtype=int) + 1).reshape(shape)
    if how == "number":
        view[key] = our_view[our_key] = -7
    elif how == "itself":
        view[key] = np.flip(view[key]).copy()
        our_view[our_key] = xp.flip(our_view[our_key])
    elif how == "+=":
        view[key] += value
        our_view[our_key] += xp.asarray(value)
    elif how == "add.at":
        places = np.arange(view.size).reshape(view.shape)[key]
        totals = np.bincount(np.ravel(places), value.ravel(), view.size)
        view += totals.astype(int).reshape(view.shape)
        xp.scatter_add(our_view, our_key, xp.asarray(value))
    else:
        view[key] = value
        our_view[our_key] = xp.asarray(value)
    same(ours, base)


def test_an_element_is_a_copy_so_that_swapping_works():
    x = xp.asarray([1, 2, 3])
    x[0], x[2] = x[2], x[0]
    same(x, [3, 2, 1])


@pytest.mark.parametrize(
    "key",
    [np.int8(1), (np.uint64(1), np.int64(-1)), [], range(2), (0, (1, 0)), np.True_, [True, False]],
    ids=repr,
)
def test_other_spellings_of_an_index(key):
    values = np.arange(6).reshape(2, 3)
    same(xp.asarray(values)[key], values[key])


def test_an_array_of_rank_0_serves_as_an_index_or_a_bound():
    x = xp.asarray([5, 9, 7])
    same(x[xp.argmax(x)], np.int64(9))
    same(x[: xp.argmax(x)], [5])


def test_a_mask_with_an_empty_axis_fits_any_length():
    mask = np.zeros((2, 0), bool)
    same(xp.ones((2, 3))[xp.asarray(mask)], np.ones((2, 3))[mask])


@pytest.mark.parametrize(
    "key",
    [1.0, "a", [0.5], 2**70, (..., ...), (0, 0, 0), [True], ([0, 1], [0, 1, 2]), (None,) * 15],
    ids=repr,
)
def test_a_bad_key_is_an_index_error(key):
    with pytest.raises(xp.IndexingError):
        xp.zeros((2, 3))[key]


def test_values_are_cast_to_the_target():
    x = xp.zeros(4, xp.int64)
    x[0], x[1], x[2:] = 2.9, np.float32(-1.5), [2**62 + 1, True]
    x[[3]] = 2**62 + 3
    same(x, [2, -1, 2**62 + 1, 2**62 + 3])


@pytest.mark.parametrize("key", [0, [0], [True]])
@pytest.mark.parametrize("value", [2**63, -(2**63) - 1, 10**400])
def test_a_value_that_does_not_fit_is_refused(key, value):
    x = xp.ones(1, xp.int64)
    with pytest.raises(OverflowError):
        x[key] = value
    same(x, [1])


def test_numpy_arrays_index_and_fill_host_arrays_only():
    host = xp.zeros(3, device="host")
    host[np.array([2, 0])] = np.array([1.0, 2.0])
    same(host, [2.0, 0.0, 1.0])
    device = xp.zeros(3)
    with pytest.raises(xp.PlacementError, match=r"xp\.asarray"):
        device[np.array([0])]
    with pytest.raises(xp.PlacementError, match=r"xp\.asarray"):
        device[:] = np.ones(3)


@pytest.mark.parametrize("device", ["device", "host"])
@pytest.mark.parametrize(
    "statement",
    [
        "b[0] = 9",
        "b[0, 1] = 9",
        "b[0][1] = 9",
        "b[0] += 9",
        "b[[0], 1] = 9",
        "b[b > 0] = 9",
        "xp.scatter_add(b, 0, 9)",
        "x.imag[0] = 9",
    ],
)
def test_no_part_of_a_broadcast_can_be_written(statement, device):
    x = xp.arange(3, device=device)
    with pytest.raises(xp.ReadOnlyError, match="OVERLAPPING_WRITE"):
        exec(statement, {"xp": xp, "x": x, "b": xp.broadcast_to(x, (2, 3))})
    same(x, [0, 1, 2])


@pytest.mark.parametrize("dtype", ["bool", "bfloat16", "complex128"])
def test_elements_of_a_host_array_are_copies(dtype):
    x = xp.asarray([0, 1], dtype, device="host")
    x[0], x[1] = x[1], x[0]
    first, again = x[0], x[0]
    again[()] = 0
    assert (x.tolist(), first.item(), again.item(), again[()].item()) == ([1, 0], 1, 0, 0)
    assert (first.shape, first.dtype, first.device) == ((), dtype, "host")
    assert xp.map(lambda e: e * x[0] + x[1], x).tolist() == [1, 0]


def test_elements_of_a_host_array_share_pages_that_go_with_them(folder):
    xp.connect()
    with Daemon(folder) as daemon, xp.connect(daemon.socket).host as device:
        count = 3000
        table = xp.arange(count).reshape(-1, 1)
        kept = [element for row in table for element in row]
        assert xp.info(device)["user_host_bytes"] < 100 * count
        same(xp.stack(kept), np.arange(count))
        del table, kept
        assert xp.info(device)["user_host_bytes"] == 0
        xp.disconnect(device)
