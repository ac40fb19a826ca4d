"""Each function that is not elementwise, against NumPy; and that no C call lacks a Python name."""

import functools
import re
import subprocess
import sys

import arrayd as xp
import numpy as np
import pytest
import reference
from compare import close, same, scrambled
from harness import SOURCE

HEADER = (SOURCE / "client/include/arrayd.h").read_text()

# The C calls whose Python name is not their own less the prefix.
COUNTERPARTS = {
    "asarray": "bool int uint float complex upload",  # literals are Python's numbers
    "DType.name": "dtype_name",
    "DType.itemsize": "dtype_size",
    "ArraydError.code": "last_error status_name",
    "connect": "connect_later set_wait_hooks",
    "Device.socket": "socket_of",
    "info": "get_info",
    "activity": "get_activity",
    "metrics": "get_metrics",
    "zeros": "alloc",
    "Array": "release graph_free",  # when the last reference goes
    "Array.dtype": "dtype_of",
    "Array.device": "placement_of",
    "Array.shape": "shape_of",
    "Array.strides": "strides_of",
    "Array.size": "size_of",
    "Array.read_only": "is_read_only",
    "Array.to_device": "to",
    "Array.__dlpack__": "host_data export",
    "Array.__getitem__": "slice index gather gather_masked",
    "Array.__setitem__": "assign fill scatter scatter_masked",
    "to_numpy": "read_together",
    "read": "read_range",
    "write": "write_range",
    "permute_dims": "permute",
    "broadcast_to": "broadcast",
    "astype": "cast",
    "add": "apply unary binary binary_scalar",
    "map": "expr_new expr_free expr_input expr_constant expr_capture expr_cast expr_unary "
    "expr_binary expr_where expr_clip",
    "sort_together": "sort_by expr_left expr_right",
    "matmul": "matmul_with",
    "conv": "conv_bias",
    "sum": "reduce",
    "unique_all": "unique",
    "bincount": "bincount_weighted",
    "repeat": "repeat_each",
    "random.Generator.random": "random_uniform",
    "random.Generator.standard_normal": "random_normal",
    "random.Generator.integers": "random_integers",
    "publish": "publish_group graph_publish",
    "list_names": "list list_name",
    "share": "share_with",
    "graph": "graph_new graph_input graph_capture graph_finish graph_matches graph_replay "
    "graph_input_count graph_output_count writes_of",
    "open_graph": "graph_open",
    "bitwise_left_shift": "shift_left",
    "bitwise_right_shift": "shift_right",
}


def test_every_c_call_and_function_has_a_python_name():
    calls = re.findall(r"^AD_API [^(]*\bad_(\w+)\(", HEADER, re.MULTILINE)
    enums = "".join(re.findall(r"enum ad_(?:function|reduction) \{(.*?)\}", HEADER, re.DOTALL))
    wanted = {*calls, *map(str.lower, re.findall(r"^ +AD_(\w+)", enums, re.MULTILINE))}
    renamed = {call: name for name, calls in COUNTERPARTS.items() for call in calls.split()}
    assert set(renamed) <= wanted
    owners = {"DType": xp.float32}
    for call in wanted:
        first, *rest = renamed.get(call, call).split(".")
        functools.reduce(getattr, rest, owners.get(first) or getattr(xp, first))


def test_every_public_name_is_documented_and_typed():
    public = {name: value for name, value in vars(xp).items() if name[0] != "_" and callable(value)}
    public |= {f"x.{name}": getattr(xp.Array, name) for name in dir(xp.Array) if name[0] != "_"}
    assert [name for name, value in public.items() if not value.__doc__] == []
    stubs = SOURCE / "client/python/arrayd"
    for module in ("_core", "_functions"):
        declared = re.findall(r"^def (\w+)", (stubs / f"{module}.pyi").read_text(), re.MULTILINE)
        members = vars(sys.modules[f"arrayd.{module}"]).items()
        assert set(declared) == {name for name, value in members if type(value) is type(len)}


def test_it_works_without_numpy():
    program = (
        "import sys; sys.modules['numpy'] = None; import arrayd as xp;"
        "x = xp.asarray([[1, 2.5]]); print(x[:, [1]] * 2, xp.sum(x).item())"
    )
    assert subprocess.check_output([sys.executable, "-c", program]) == b"[[5.0]] 3.5\n"


X = scrambled(2, 3, 4)
V = scrambled(9, dtype=np.int64)
HOLES = np.where(X == 3, np.nan, X)

# Each is evaluated with m as either library, and x, v and holes as its arrays.
EXPRESSIONS = """
m.zeros((2, 3), m.int8, "F"), m.ones(2), m.full((2, 2), 7), m.full((2, 9), v), m.eye(2, 3, 1)
m.zeros_like(v), m.ones_like(x, m.bool), m.full_like(v, 2.5), m.full(1, np.float32(2))
m.arange(5), m.arange(1, 2, 0.25), m.arange(9, 0, -4, m.uint8), m.linspace(0, 1, 5)
m.tril(x, -1), m.triu(v, 2), *m.meshgrid(v, v[:2], v[:3]), *m.meshgrid(v, v[:2], indexing="ij")
x.T, x.mT, x.transpose(1, 0, 2), x.swapaxes(0, -1), m.moveaxis(x, (0, 2), (1, 0))
x.reshape(4, -1), x.T.reshape((6, 4)), x.reshape(6, 4, order="F"), x.ravel("F"), x.view(m.int32)
m.reshape(x, shape=(4, 6), order="F"), m.reshape(x.T, -1, "F", copy=False), v[:1].reshape(()), v.T
m.expand_dims(x, (0, -2)), x[:1, :, :1].squeeze(), m.squeeze(x[:1], 0), m.flip(x), m.flip(x, (0, 2))
*m.unstack(x, axis=1), *m.broadcast_arrays(v, x[..., :1]), m.broadcast_to(v, (2, 9))
m.concat([x, v], axis=None), m.concat((x, x), axis=-1), m.stack([v] * 40, 1), m.tile(v, (2, 2))
m.roll(x, 5), m.roll(x, (1, -2), (0, 2)), m.roll(x, 1, (1, 1)), m.roll(v[0], 3)
m.repeat(x, 2), m.repeat(x, [1, 0, 2], 1), m.repeat(v, abs(v)), m.repeat(v[:0], [])
m.pad(x, 1), m.pad(v, (1, 2), constant_values=9), m.pad(x, [(0, 1), (2, 0), (1, 1)], "reflect")
m.pad(x[0], np.array([[1, 0], [0, 2]])), m.pad(v, 3, "edge"), m.pad(v, 11, "wrap")
m.diff(x, 2), m.diff(v > 0), m.diff(x, axis=1, prepend=0, append=x[:, :1]), m.diff(v, 20)
m.take(x, v), m.take(x, [2, 0], 1), m.take_along_axis(x, m.argsort(x), -1), *x.nonzero()
x.sum(), x.sum(1, keepdims=True), m.sum(v, dtype=m.int8), x.prod((0, 2)), m.count_nonzero(x, 0)
x.min(0), m.max(x), x.argmin(), x.argmax(-1), x.any(1), m.all(x), x.cumsum(), x.cumprod(1)
x.mean((0, 1)), v.var(ddof=1), m.std(x, 2, correction=1), m.where(v > 0)[0], m.diff(v, 0, prepend=1)
m.cumulative_sum(v[0]), m.cumulative_prod(v, include_initial=True)
m.sort(x, 0), m.sort(x, None), m.argsort(x, 1, stable=True), x.clip(-1, 2), m.clip(v, max=1)
m.median(x), m.median(holes, (0, 2), keepdims=True), m.nanmedian(holes, 1), m.median(v[0])
m.quantile(x, 0.25, 1), m.nanquantile(holes, [0.5, 1]), m.quantile(v, np.array([0.5]))
m.searchsorted(m.sort(v), x, "right"), m.searchsorted(v, 2, sorter=m.argsort(v))
m.isin(x, v), m.isin(2, v), m.isin(v, [1, 2], invert=True), m.isin(holes, holes), m.isin(v, v[:0])
m.isin(m.asarray([2**63 - 1, -1, 4]), m.asarray([2**63, 2**64 - 1, 4], m.uint64)),
m.isin(x * 1j, v * 1j), m.isin(holes + 0j, holes), m.isin(v, v[:2] + 1j, invert=True)
m.bincount(abs(v), minlength=9), m.bincount(abs(v), v / 2), *m.histogram(x, 4), *m.histogram(v[:1])
*m.unique_counts(m.sort(v)), m.sort(m.unique_values(x))
m.matmul(x, x.mT), m.tensordot(x, x.T, 1), m.tensordot(x, x, ([0, 2], [0, 2])), m.tensordot(v, v, 0)
m.vecdot(x * 1j, x[0]), m.vecdot(x, x, axis=0), m.vecdot(v.astype(m.int8), v.astype(m.int8))
x.dot(x[0].T), v.dot(v), x.dot(2), v.take([1]), v.repeat(2), (x / 4).round(), x.astype("f4")
(x + 2j).real, (x + 2j)[::-1].imag, v.imag, (x * 1j).conj()
"""


@pytest.mark.backend
@pytest.mark.parametrize("line", EXPRESSIONS.strip().splitlines())
def test_numpys_values(line):
    arrays = {"x": X, "v": V, "holes": HOLES}
    expected = eval(f"({line})", {"m": np, "np": np, **arrays})
    got = eval(f"({line})", {"m": xp, "np": np, **{k: xp.asarray(v) for k, v in arrays.items()}})
    for pair in zip(got, expected, strict=True):
        close(*pair)


def test_the_parts_of_a_complex_array_are_views():
    z = xp.zeros(2, xp.complex64)
    z.real[0], z.imag[1] = 1, 2
    z.real += 4
    same(z, np.complex64([5, 4 + 2j]))


def test_limits_of_dtypes():
    for name in reference.DTYPES[1:]:
        ours, theirs = ((m.iinfo if "int" in name else m.finfo)(name) for m in (xp, np))
        assert ours == tuple(getattr(theirs, field) for field in ours._fields)
    assert (xp.finfo(xp.bfloat16).eps, xp.finfo(xp.bfloat16).tiny) == (2**-7, 2**-126)


def test_dtypes_mix_with_numpys():
    assert xp.float32 == np.float32 == np.dtype(xp.float32) == xp.float32 == "float32"
    assert xp.float64 not in (None, np.float32, xp.int64, "f4")
    assert xp.zeros(1, np.longlong).dtype is xp.zeros(1, int).dtype is xp.int64


@pytest.mark.backend
def test_normalising():
    x, powers = xp.asarray(X), np.exp(X)
    close(xp.softmax(x), powers / powers.sum(-1, keepdims=True))
    close(xp.log_softmax(x, (0, 1)), X - np.log(powers.sum((0, 1))))
    close(xp.layer_norm(x, None, epsilon=0.5), (X - X.mean()) / np.sqrt(X.var() + 0.5))
    close(xp.l2_normalize(x, 1), X / np.linalg.norm(X, axis=1, keepdims=True))


@pytest.mark.backend
def test_pooling_and_resizing():
    x = xp.arange(1.0, 7).reshape(1, 1, 6)
    same(xp.max_pool(x, 2), [[[2.0, 4, 6]]])
    same(xp.max_pool(x, 2, stride=1, dilation=3), [[[4.0, 5, 6]]])
    same(xp.avg_pool(x, 2, padding=[(1, 0)]), [[[0.5, 2.5, 4.5]]])
    same(xp.avg_pool(x, 4, padding="same", count_padding=False), [[[2.0, 5.0]]])
    same(xp.resize(x[..., :2], 4), [[[1.0, 1, 2, 2]]])
    same(xp.resize(x[..., :2], 4, "linear"), [[[1, 1.25, 1.75, 2]]])
    same(xp.resize(x[..., :2], 3, "linear", align_corners=True), [[[1, 1.5, 2]]])


@pytest.mark.backend
def test_conv_transpose_is_the_adjoint_of_conv():
    x, w = xp.asarray(scrambled(2, 4, 8, 7)), xp.asarray(scrambled(6, 2, 3, 2))
    options = {"stride": (2, 1), "padding": 1, "dilation": (1, 2), "groups": 2, "flip": True}
    y = xp.conv(x, w, **options)
    back = xp.conv_transpose(y, w, output_padding=(1, 0), **options)
    assert float(xp.sum(back * x)) == float(xp.sum(y * y)) > 0


@pytest.mark.backend
def test_random_numbers_follow_the_seed_and_the_position():
    whole, parts = xp.random.default_rng(5), xp.random.default_rng(5)
    same(xp.concat([parts.random(3), parts.random(4)]), xp.to_numpy(whole.random(7)))
    assert set(whole.integers(2, 5, 500).tolist()) == {2, 3, 4}
    assert set(whole.integers(1, size=99, endpoint=True).tolist()) == {0, 1}
    normal, uniform = whole.normal(3, 2, 40_000), whole.uniform(-1, 3, 40_000)
    moments = [normal.mean(), normal.std(), uniform.min(), uniform.max()]
    assert list(map(float, moments)) == pytest.approx([3, 2, -1, 3], abs=0.05)
    assert xp.random.default_rng().seed != xp.random.default_rng().seed
