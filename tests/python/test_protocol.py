"""arrayd.proto is enough to write a client, and says what the daemon does."""

import re
import subprocess

import numpy as np
import pytest
import reference
from google.protobuf import text_format
from harness import BUILD, MIB, SOURCE, Arrayctl, Daemon
from raw_client import Client, DaemonError, Frame, form, framed, op_request
from reference import assert_same, sample

pytestmark = pytest.mark.backend
SYNC = {"sync": {}}


def read(handle, count):
    return {"read": {"handle": handle, "count": count}}


def test_the_example_in_the_schema_works(client):
    schema = (SOURCE / "proto/arrayd.proto").read_text()
    example = re.search(r"// EXAMPLE.*\n((?://  .*\n)+)", schema)[1].replace("//", "")
    client.socket.sendall(framed(text_format.Parse(example, Frame()).SerializeToString()))
    assert client.receive().data == b"\1\2\3"


def test_conv_then_sort_in_one_frame(client):
    x, w = sample("float32", (2, 3, 8, 9)), sample("float32", (4, 3, 3, 3), seed=1)
    expected = -np.sort(-reference.conv(x, w, stride=(2, 1), padding=[(1, 0), (1, 2)]), axis=1)
    product = {"stride": [2], "pad_low": [1, 1], "pad_high": [0, 2]}
    ordering = {"axis": 1, "direction": "DIRECTION_DESCENDING", "num_keys": 1}
    last = 2**64 - 1
    reply = client.call(
        op_request("ALLOC", [], [1], form=form(x.dtype, x.shape)),
        op_request("ALLOC", [], [2], form=form(w.dtype, w.shape)),
        {"write": {"handle": 1, "count": x.size, "data": x.tobytes()}},
        {"write": {"handle": 2, "count": w.size, "data": w.tobytes()}},
        op_request("CONV", [1, 2], [3], product=product),
        op_request("SORT", [3], [last], ordering=ordering),
        {"release": {"handles": [1, 2, 3]}},
        read(last, expected.size),
    )
    np.testing.assert_allclose(np.frombuffer(reply.data, "<f4"), expected.ravel(), atol=2e-5)
    assert client.info().handles == 1


def test_a_comparator(client):
    x = np.int32([4, -3, 1, 3, -1, 0])
    less = [
        {"left": 0},
        {"right": 0},
        {"call": "FUNCTION_ABS", "args": [0]},
        {"call": "FUNCTION_ABS", "args": [1]},
        {"call": "FUNCTION_LESS", "args": [2, 3]},
    ]
    result = client.op("SORT", client.upload(x), ordering={"less": less})
    assert client.download(result).tolist() == sorted(x.tolist(), key=abs)


def test_the_largest_inline_transfer_fits_a_frame(client):
    limit = client.call({"hello": {}}).hello.max_inline_bytes
    x = sample("uint8", limit)
    assert_same(client.download(client.upload(x)), x)
    with pytest.raises(DaemonError, match="LIMIT_EXCEEDED"):
        client.download(client.op("ALLOC", form=form("uint8", [limit + 1])))


def test_bulk_data_goes_through_the_staging_buffer(client):
    staging = client.mapping({"stage": {}})
    x = sample("int32", MIB // 2)
    handle = client.op("ALLOC", form=form(x.dtype, x.shape))
    staging[: x.nbytes] = x.tobytes()
    client.call({"write": {"handle": handle, "count": x.size, "staged": True}})

    flipped = client.op("FLIP", handle)
    part = {"handle": flipped, "first": 5, "count": x.size - 5, "staging_offset": 32}
    assert client.call({"read": part | {"staged": True}}).data == b""
    assert_same(np.frombuffer(staging, x.dtype, x.size - 5, 32), x[::-1][5:])


def test_a_host_array_is_shared_through_its_mapping(client):
    handle = client.op("ALLOC", form=form("int16", [3, 4], "HOST", order="ORDER_COLUMN_MAJOR"))
    view = client.op("SLICE", handle, axis={"axis": 1, "start": 2, "step": -2})
    memory = client.mapping({"map": {"handle": view}})
    array = client.arrays[view]
    strides = [2 * stride for stride in array.strides]
    mapped = np.ndarray(tuple(array.shape), np.int16, memory, 2 * array.offset, strides)

    expected = np.zeros((3, 4), np.int16)
    mapped[...] = expected[:, 2::-2] = sample("int16", (3, 2))
    on_device = client.op("TO", handle, form={"placement": "PLACEMENT_DEVICE"})
    assert_same(client.download(on_device), expected)

    client.call(op_request("FILL", [handle], form={"value": {"integer": 7}}))
    assert (mapped == 7).all()
    with pytest.raises(DaemonError, match="PLACEMENT_MISMATCH"):
        client.call({"map": {"handle": on_device}})
    assert client.descriptors == []


def test_a_failed_queued_op_poisons_what_is_computed_from_it(client):
    x = client.upload(np.ones((2, 3), np.float32))
    client.send(op_request("MATMUL", [x, x], [1]), op_request("ARGSORT", [1], [2]))
    with pytest.raises(DaemonError, match="SHAPE_MISMATCH matmul"):
        client.call(read(2, 1))
    client.call(SYNC)  # the read has reported it
    assert client.download(x).sum() == 6

    client.call({"release": {"handles": [1, 2]}})
    assert client.info().handles == 1


def test_a_failed_queued_write_poisons_every_view_of_its_target(client):
    x = client.upload(np.ones(4, np.float32))
    view = client.op("FLIP", x)
    client.send(op_request("ASSIGN", [x, client.upload(np.ones(3, np.float32))]))
    with pytest.raises(DaemonError, match="SHAPE_MISMATCH assign"):
        client.download(view)


@pytest.mark.parametrize("source", [{"data": b"short"}, {"staged": True}])
def test_a_new_array_whose_first_write_fails_cannot_be_read(client, source):
    """It is not zeroed if a queued write is to fill it, so it holds what the memory held before."""
    client.send(
        op_request("ALLOC", [], [1], form=form("uint8", [64])),
        op_request("FLIP", [1], [2]),
        {"write": {"handle": 1, "count": 64} | source},
    )
    for request in read(1, 64), read(2, 64), {"export_storage": {"handle": 1}}:
        with pytest.raises(DaemonError, match="PROTOCOL_ERROR write"):
            client.call(request)


def test_sync_reports_a_queued_failure_once(folder):
    with Daemon(folder, "--user-quota", "1M") as daemon, Client(daemon.socket) as client:
        client.send(op_request("ALLOC", [], [1], form=form("uint8", [2 * MIB])))
        with pytest.raises(DaemonError, match="QUOTA_EXCEEDED alloc"):
            client.call(SYNC)
        client.call(SYNC)


def test_a_failed_call_makes_no_handle_and_no_poison(client):
    x = client.upload(np.ones(4, np.float32))
    with pytest.raises(DaemonError, match="SHAPE_MISMATCH"):
        client.op("RESHAPE", x, form={"shape": [3]})
    assert client.info().handles == 1
    with pytest.raises(DaemonError, match="SHAPE_MISMATCH"):
        client.call(op_request("ASSIGN", [x, client.upload(np.ones(3, np.float32))]))
    assert client.download(x).sum() == 4
    client.call(SYNC)


@pytest.mark.parametrize("through_view", [False, True], ids=["directly", "through-a-view"])
def test_a_host_operand_gets_the_error_that_the_c_library_gets(daemon, client, through_view):
    x = client.op("ALLOC", form=form("float32", [1, 1, 8]))
    w = client.op("ALLOC", form=form("float32", [1, 1, 3], "HOST"))
    w = client.op("FLIP", w, axis={"axis": 2}) if through_view else w
    launches = client.info().launches
    with pytest.raises(DaemonError, match=r"PLACEMENT_MISMATCH conv: 'weight' is on the host") as r:
        client.op("CONV", x, w)
    assert client.info().launches == launches

    probe = [BUILD / "tests/bin/placement_probe", *["view"] * through_view]
    from_c = subprocess.check_output(probe, env=Arrayctl(daemon.socket).env, text=True)
    e = r.value.error
    fields = [e.code, e.op, e.operand, e.operand_name, e.expected.placement, e.actual.placement]
    assert from_c.splitlines() == [str(field) for field in (*fields, e.message, e.fix)]

    client.op("CONV", x, client.op("TO", w, form={"placement": e.expected.placement}))
    assert client.info().launches > launches
