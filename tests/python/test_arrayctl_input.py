"""arrayctl reads every .npy that NumPy writes, and names the cause for what it cannot take."""

import gzip
import io
import pickle
from pathlib import Path

import numpy as np
import pytest
from harness import MIB
from reference import DTYPES, assert_same, sample


def saved(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def with_header(text, data=b""):
    return b"\x93NUMPY\x01\x00" + len(text).to_bytes(2, "little") + text.encode("latin-1") + data


def with_shape(shape):
    return with_header(f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}")


def sorted_file(arrayctl, content, *options):
    Path("in.npy").write_bytes(content)
    arrayctl.ok("sort", "in.npy", "-o", "out.npy", *options)
    return np.load("out.npy")


@pytest.mark.backend
@pytest.mark.parametrize(("byte_order", "order"), ["<C", ">F"])
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_in_either_byte_order_and_layout(arrayctl, dtype, byte_order, order):
    x = sample(dtype, (3, 4, 5))
    content = saved(x.astype(x.dtype.newbyteorder(byte_order), order))
    assert_same(sorted_file(arrayctl, content, "--axis", 1), np.sort(x, 1))


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_every_version(arrayctl, version):
    x = sample("int32", (2, 9))
    assert_same(sorted_file(arrayctl, saved(x, version)), np.sort(x))


@pytest.mark.backend
@pytest.mark.parametrize("shape", [(0,), (3, 0), (0, 3), (1,), (1,) * 15 + (3,), (10**9, 0, 10**3)])
def test_empty_and_extreme_shapes(arrayctl, shape):
    x = sample("float32", shape)
    assert_same(sorted_file(arrayctl, saved(x)), np.sort(x) if x.size else x)


def test_rank_0_is_read_and_has_no_axis_to_sort(arrayctl):
    np.save("in.npy", np.float32(3))
    assert "rank 0" in arrayctl.fails("sort", "in.npy", "-o", "out.npy")


@pytest.mark.filterwarnings("ignore:.*Python 2")
@pytest.mark.parametrize(
    "header",
    [
        "{'descr': '<i2', 'fortran_order': False, 'shape': (2L, 3L), }      \n",
        "{u'descr': u'<i2', u'fortran_order': True, u'shape': (2L, 3L)}\n",
        "{'shape':(2,3),'fortran_order':True,'descr':'>i2'}",
        '{ "fortran_order" : False ,\n\t"descr" : "=i2" , "shape" : ( 2 , 3 , ) , }\r\n',
        "{'descr': 'i2', 'fortran_order': False, 'shape': (6,)}" + " " * 5000,
        "{'descr': '>u1', 'fortran_order': False, 'shape': (12,)}",
    ],
    ids=["long", "unicode", "reordered", "spaced", "padded", "ordered-bytes"],
)
def test_headers_of_old_and_other_writers(arrayctl, header):
    content = with_header(header, sample("int16", 6).tobytes())
    x = np.load(io.BytesIO(content))
    assert_same(sorted_file(arrayctl, content), np.sort(x.astype(x.dtype.name)))


@pytest.mark.backend
@pytest.mark.parametrize(("source", "sink"), [("-", "-"), ("/dev/stdin", "/dev/stdout")])
def test_several_chunks_through_pipes(arrayctl, source, sink):
    x = sample("int64", (5, 9 * MIB // 40))
    result = arrayctl.ok("sort", source, "-o", sink, "--axis", 0, input=saved(x.astype(">i8", "F")))
    assert result.stdout == saved(np.sort(x, 0))


def npz():
    file = io.BytesIO()
    np.savez(file, x=np.arange(3))
    return file.getvalue()


GOOD = saved(np.arange(6, dtype=np.float32))
REFUSED = {
    "empty": (b"", "is empty"),
    "text": (b"1,2,3\n", "not a .npy file"),
    "npz": (npz(), ".npz"),
    "gzip": (gzip.compress(GOOD), "gzip"),
    "pickle": (pickle.dumps(np.arange(3)), "pickle"),
    "object": (saved(np.array([1, "a"], object)), "pickled Python objects"),
    "structured": (saved(np.zeros(2, "i4,f8")), "structured"),
    "structured-v3": (saved(np.zeros(2, [("温度", "f4")]), (3, 0)), "structured"),
    "bytes": (saved(np.array([b"ab"])), "strings"),
    "unicode": (saved(np.array(["ab"])), "strings"),
    "void": (saved(np.zeros(2, "V2")), "bfloat16"),
    "datetime": (saved(np.zeros(2, "datetime64[s]")), "datetimes"),
    "timedelta": (saved(np.zeros(2, "timedelta64[s]")), "timedeltas"),
    "longdouble": (saved(np.zeros(2, np.longdouble)), "longdouble"),
    "clongdouble": (saved(np.zeros(2, np.clongdouble)), "complex longdouble"),
    "unknown-dtype": (GOOD.replace(b"<f4", b"<f3"), "unknown dtype '<f3'"),
    "version": (GOOD.replace(b"Y\x01", b"Y\x04"), "version 4.0"),
    "cut-magic": (GOOD[:3], "truncated"),
    "cut-header": (GOOD[:40], "truncated"),
    "cut-data": (GOOD[:-1], "truncated: it has 23 of its 24 bytes"),
    "two-arrays": (GOOD + GOOD, "trailing data"),
    "huge-header": (b"\x93NUMPY\x02\x00\xff\xff\xff\xff", "header of 4294967295 bytes"),
    "huge-shape": (with_shape((2**50,)), "truncated"),
    "rank-17": (saved(np.zeros((1,) * 17)), "rank 17; the limit is 16"),
    "negative": (with_shape((-1,)), "length of 0 or more"),
    "long-length": (with_shape((2**63,)), "overflows"),
    "large-product": (with_shape((2**31, 2**31)), "overflows"),
    "large-and-empty": (with_shape((0, 2**62)), "overflows"),
    "no-shape": (with_header("{'descr': '<f4', 'fortran_order': False}"), "'shape' is missing"),
    "key-twice": (with_header("{'descr': '<f4', 'descr': '<i4'}"), "twice"),
    "unclosed": (with_header("{'descr': '<f4"), "closing quote"),
    "escapes": (with_header("{'descr': '\x1b[2J\x9b\n'}"), r"\x1b[2J\x9b\x0a"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_refusal_names_the_file_and_the_cause(arrayctl, case):
    content, cause = REFUSED[case]
    Path("in.npy").write_bytes(content)
    complaint = arrayctl.fails("sort", "in.npy", "-o", "out.npy")
    assert complaint.startswith("arrayctl: in.npy: ")
    assert cause in complaint
    assert not Path("out.npy").exists()


@pytest.mark.parametrize("case", ["empty", "npz", "cut-header", "cut-data", "two-arrays"])
def test_a_pipe_is_refused_for_the_same_causes(arrayctl, case):
    content, cause = REFUSED[case]
    complaint = arrayctl.fails("sort", "-", "-o", "-", input=content)
    assert complaint.startswith("arrayctl: standard input: ")
    assert cause in complaint


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        (".", ".: cannot read: Is a directory"),
        ("données 数.npy", "données 数.npy: cannot read: No such file"),
        ("a\x1b]0;b\x07\n\u009b\udcff.npy", r"a\x1b]0;b\x07\x0a\xc2\x9b\xff.npy: cannot read"),
    ],
    ids=["directory", "unicode", "controls"],
)
def test_an_unreadable_file_is_named_in_plain_text(arrayctl, name, shown):
    assert shown in arrayctl.fails("sort", name, "-o", "out.npy")
