"""Kinds of fault that GPU array libraries are known for, each over a range of cases."""

import itertools

import arrayd as xp
import numpy as np
import pytest
from compare import same, scrambled

pytestmark = pytest.mark.backend

FLOATS = ["float16", "float32", "float64"]


def test_views_of_views_keep_their_offsets():
    steps = [np.s_[::-1], np.s_[-2::-3], np.s_[1::2], np.s_[9:1:-1]]
    values = np.arange(60)
    for first, second, third in itertools.product(steps, repeat=3):
        got, expected = (x[first][second][third] for x in (xp.asarray(values), values))
        same((got, got + 0), (expected, expected))
    for start in (4, 12):
        got, expected = (
            x[start:][::-1].reshape(2, -1, 4)[1:, 2:, ::-3] for x in (xp.arange(60), values)
        )
        same(got, expected)


@pytest.mark.parametrize("shape", [(1, 3), (3, 1), (1, 1), (1, 0)])
def test_assigning_to_nothing_changes_nothing(shape):
    x = xp.ones(shape)
    x[x > 1] = x[:0] = x[:, 1:1] = x[[]] = x[False] = x[xp.zeros(shape[0], bool)] = 5
    same(x, np.ones(shape))


@pytest.mark.parametrize("shift", [1, 33, 70_000])
def test_an_overlapping_source_is_read_first(shift):
    def shuffle(x):
        x[shift:] = x[:-shift]
        x[:-shift] += x[shift:]
        x[:] = x[::-1]
        square = x[:90_000].reshape(300, 300)
        square -= square.T
        square += square[1]
        return x

    same(shuffle(xp.arange(150_001)), shuffle(np.arange(150_001)))


@pytest.mark.parametrize("key", [0, np.s_[1:], np.s_[[0, 2], :], np.s_[[True, False, True], :]])
def test_a_value_may_have_extra_leading_axes_of_length_1(key):
    x, expected, value = xp.zeros((3, 2)), np.zeros((3, 2)), np.array([[[[1.0, 2.0]]]])
    x[key], expected[key] = xp.asarray(value), value
    same(x, expected)


def test_the_last_of_repeated_indices_wins():
    rows, columns = np.random.default_rng(0).integers(-4, 4, (2, 50_000))
    x, expected = xp.zeros((4, 4), int), np.zeros((4, 4), int)
    x[xp.asarray(rows), xp.asarray(columns)] = xp.arange(50_000)
    for step, place in enumerate(zip(rows, columns, strict=True)):
        expected[place] = step
    same(x, expected)


@pytest.mark.parametrize(
    ("shape", "key"), [((0,), [0]), ((0, 2), [-1]), ((2, 0), ([0], [0])), ((3,), [0, 3])]
)
def test_an_index_out_of_range_writes_nothing(shape, key):
    x = xp.ones(shape)
    with pytest.raises(IndexError):
        x[key] = 5
    with pytest.raises(IndexError):
        x[key]
    same(x, np.ones(shape))


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint64", "int64", "float16", "bool"])
@pytest.mark.parametrize("length", [37, 20_011])
def test_sorts_keep_ties_in_order_in_both_directions(dtype, length):
    values = scrambled(length, dtype=np.int64).astype(dtype)
    if "int" in dtype:
        values[::5], values[1::7] = np.iinfo(dtype).min, np.iinfo(dtype).max
    for descending in (False, True):
        order = sorted(range(length), key=values.tolist().__getitem__, reverse=descending)
        same(xp.argsort(xp.asarray(values), descending=descending), order)
        same(xp.sort(xp.asarray(values), descending=descending), values[order])


@pytest.mark.parametrize("dtype", FLOATS)
def test_nan_is_largest_to_topk(dtype):
    x = xp.asarray([[1, -np.nan, np.inf, np.nan], [np.nan] * 4, [0.0, -0.0, -np.inf, 0.0]], dtype)
    assert xp.topk(x, 3).indices.tolist() == [[1, 3, 2], [0, 1, 2], [0, 1, 3]]
    values, indices = xp.topk(x.T, 3, axis=0, largest=False)
    assert indices.T.tolist() == [[0, 2, 1], [0, 1, 2], [2, 0, 1]]
    same(values, xp.to_numpy(xp.take_along_axis(x.T, indices, 0)))


def naive_conv(x, w, pads, stride, dilation, groups):
    x = np.pad(x, [(0, 0), (0, 0), *pads])
    spans = [(taps - 1) * dilation + 1 for taps in w.shape[2:]]
    windows = np.lib.stride_tricks.sliding_window_view(x, spans, (2, 3))
    windows = windows[:, :, ::stride, ::stride, ::dilation, ::dilation]
    parts = zip(np.split(windows, groups, 1), np.split(w, groups), strict=True)
    return np.concatenate([np.einsum("nchwij,ocij->nohw", *part) for part in parts], 1)


@pytest.mark.parametrize(
    ("kernel", "padding", "pads", "stride", "dilation", "groups"),
    [
        ((1, 140), "valid", [(0, 0), (0, 0)], 1, 1, 3),
        ((2, 3), [(0, 3), (2, 0)], [(0, 3), (2, 0)], 2, 1, 1),
        ((2, 3), (1, 2), [(1, 1), (2, 2)], 1, 2, 2),
        ((2, 4), "same", [(0, 1), (1, 2)], 1, 1, 6),
        ((3, 3), "same", [(2, 2), (1, 2)], 2, 2, 1),
    ],
)
def test_conv_with_groups_and_uneven_padding(kernel, padding, pads, stride, dilation, groups):
    x, w, bias = scrambled(2, 6, 5, 150), scrambled(6, 6 // groups, *kernel), scrambled(6)
    expected = naive_conv(x, w, pads, stride, dilation, groups) + bias[:, None, None]
    flipped = w[..., ::-1, ::-1]
    for weights, flip in ((w, False), (flipped, True)):
        operands = (xp.asarray(a, xp.float32) for a in (x, weights, bias))
        same(xp.conv(*operands, stride, padding, dilation, groups, flip), np.float32(expected))


@pytest.mark.parametrize(
    "options",
    [{}, {"dilation": 2, "padding": 1}, {"padding": 1, "stride": 0}, {"padding": 1, "groups": 0}],
)
def test_a_conv_with_no_result_is_refused(options):
    with pytest.raises(ValueError, match="conv"):
        xp.conv(xp.ones((1, 1, 3)), xp.ones((1, 1, 4)), **options)


@pytest.mark.parametrize(("dtype", "stall"), [("float16", 2048), ("bfloat16", 256)])
def test_16_bit_floats_accumulate_wider(dtype, stall):
    ones = xp.ones((2 * stall, 2), dtype)
    line = ones.T[None]
    totals = [
        ones.sum(0)[0],
        xp.cumulative_sum(ones, axis=0)[-1, 0],
        (ones.T @ ones)[0, 0],
        xp.vecdot(ones, ones, axis=0)[0],
        xp.conv(line, line.reshape(2, 1, -1), groups=2)[0, 0, 0],
    ]
    assert [(x.dtype, x.item()) for x in totals] == [(dtype, 2 * stall)] * 5
    large = xp.asarray([60000, 60000, -60000, -60000], dtype)
    assert (large.sum().item(), xp.vecdot(large, abs(large)).item()) == (0, 0)


@pytest.mark.parametrize("dtype", ["float32", "int16", "complex64", "bool"])
def test_a_sum_over_nothing_is_zero_in_reused_memory(dtype):
    a, b = xp.ones((3, 0), dtype), xp.ones((0, 3), dtype)
    for make in (lambda: a @ b, lambda: xp.tensordot(a, b, 1), lambda: xp.empty((3, 3), dtype)):
        xp.to_numpy(xp.ones((3, 3), dtype))
        same(make(), np.zeros((3, 3), dtype))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("axis", [None, 0, 1])
def test_argmax_finds_the_first_nan_or_tie(dtype, axis):
    values = scrambled(4, 5003, dtype=dtype)
    values[1, [4000, 5002]] = values[3, 4000] = np.nan
    for name in ("argmax", "argmin", "max", "min"):
        same(getattr(xp, name)(xp.asarray(values), axis), getattr(np, name)(values, axis))


@pytest.mark.parametrize("dtype", [*FLOATS, "bfloat16", "complex64"])
def test_only_zero_is_false(dtype):
    tiny = xp.finfo(dtype).smallest_normal / 2
    x = xp.asarray([0.0, -0.0, tiny, -0.5, 256, np.nan, -np.inf], dtype)
    truths = [False, False, *[True] * 5]
    assert x.astype(bool).tolist() == [bool(x[i]) for i in range(7)] == truths
    assert xp.logical_not(x).tolist() == [not truth for truth in truths]
    assert int(xp.count_nonzero(x)) == 5
