"""arrayctl's commands against NumPy, and its command line."""

import json
from pathlib import Path

import numpy as np
import pytest
import reference
from harness import BACKEND, MIB, Arrayctl, Daemon
from reference import assert_same, sample


def awkward_floats():
    values = np.float32([np.nan, -np.nan, 0.0, -0.0, np.inf, -np.inf, 1, 1, -2.5, 1e-45])
    return np.random.default_rng(1).choice(values, (6, 7, 40))


@pytest.mark.backend
@pytest.mark.parametrize(
    ("options", "axis", "descending", "count"),
    [
        ("", -1, False, None),
        ("--axis 0 --descending", 0, True, None),
        ("--axis -2 --ascending", 1, False, None),
        ("--top 5", -1, True, 5),
        ("--top 3 --ascending --axis=1", 1, False, 3),
        ("--top 40 --descending", -1, True, 40),
        ("--top 0", -1, True, 0),
    ],
)
def test_sort(arrayctl, options, axis, descending, count):
    x = awkward_floats()
    np.save("x.npy", x)
    indices = reference.argsort(x, axis, descending).take(np.arange(x.shape[axis])[:count], axis)

    arrayctl.ok("sort", "x.npy", "-o", "values.npy", *options.split())
    assert_same(np.load("values.npy"), np.take_along_axis(x, indices, axis))
    arrayctl.ok("sort", "--indices", *options.split(), "--output=indices.npy", "x.npy")
    assert_same(np.load("indices.npy"), indices)


@pytest.mark.backend
@pytest.mark.parametrize(
    ("x_shape", "w_shape", "options", "settings"),
    [
        ((2, 3, 9, 8), (4, 3, 3, 2), "", {}),
        ((2, 3, 9, 8), (4, 3, 3, 2), "--stride 2 --padding 1", {"stride": 2, "padding": 1}),
        ((1, 2, 20), (3, 2, 4), "--dilation 3 --flip", {"dilation": 3, "flip": True}),
        ((1, 2, 20), (3, 2, 4), "--padding 3:0", {"padding": (3, 0)}),
        ((1, 4, 7, 7), (6, 2, 3, 3), "--groups 2 --padding 0:1", {"groups": 2, "padding": (0, 1)}),
        (
            (1, 2, 6, 7, 8),
            (2, 2, 2, 3, 2),
            "--stride 1,2,3 --dilation 2,1,2 --padding 0:1,2,3:0",
            {"stride": (1, 2, 3), "dilation": (2, 1, 2), "padding": [(0, 1), (2, 2), (3, 0)]},
        ),
    ],
)
def test_conv(arrayctl, x_shape, w_shape, options, settings):
    x, w = sample("float32", x_shape), sample("float32", w_shape, seed=1)
    bias = sample("float32", w_shape[0], seed=2)
    np.save("x.npy", np.asfortranarray(x))
    np.save("w.npy", w.astype(">f4"))
    np.save("b.npy", bias)

    for more, added in [([], None), (["--bias", "b.npy"], bias)]:
        arrayctl.ok("conv", "x.npy", "w.npy", "-o", "y.npy", *options.split(), *more)
        expected = reference.conv(x, w, added, **settings).astype(np.float32)
        np.testing.assert_allclose(np.load("y.npy"), expected, atol=2e-5, strict=True)


@pytest.mark.parametrize(
    ("command", "blamed", "cause"),
    [
        ("sort x.npy --axis 4", "x.npy", "axis 4"),
        ("sort x.npy --top 6", "x.npy", "6"),
        ("conv x.npy narrow.npy", "narrow.npy", "SHAPE_MISMATCH conv"),
        ("conv x.npy w.npy --bias vector.npy", "vector.npy", "SHAPE_MISMATCH conv"),
        ("conv vector.npy w.npy", "vector.npy", "SHAPE_MISMATCH conv"),
        ("conv x.npy absent.npy", "absent.npy", "No such file"),
        ("conv ints.npy ints.npy", "ints.npy", "Save it as x.astype('float"),
        ("conv x.npy w.npy --stride 1,2,3", "x.npy", "2 spatial axes, but --stride has 3"),
    ],
)
def test_an_error_names_the_file_at_fault(arrayctl, command, blamed, cause):
    shapes = {"x": (1, 3, 5, 5), "w": (2, 3, 3, 3), "narrow": (2, 2, 3, 3), "vector": (7,)}
    for name, shape in shapes.items():
        np.save(name, sample("float32", shape))
    np.save("ints", sample("int32", shapes["x"]))

    complaint = arrayctl.fails(*command.split(), "-o", "y.npy")
    assert complaint.startswith(f"arrayctl: {blamed}: ")
    assert cause in complaint
    assert " ad_" not in complaint


@pytest.mark.parametrize("mebibytes", [3, 5], ids=["result", "input"])
def test_running_out_of_quota_writes_nothing(folder, mebibytes):
    np.save(folder / "x.npy", np.zeros(mebibytes * MIB, np.uint8))
    with Daemon(folder, "--user-quota", "4M") as daemon:
        complaint = Arrayctl(daemon.socket).fails("sort", folder / "x.npy", "-o", "-")
        assert daemon.info()["user_quota"] == 4 * MIB
    assert "x.npy: QUOTA_EXCEEDED" in complaint


@pytest.mark.backend
def test_info(arrayctl):
    info = json.loads(arrayctl.ok("info", "--json").stdout)
    assert info["backend"] == BACKEND
    assert info["device_bytes_total"] > info["device_bytes_used"] >= 0
    assert info["connections"] >= 1
    assert arrayctl.ok("--version").stdout.decode() == f"arrayctl {info['version']}\n"
    table = arrayctl.ok("info").stdout.decode()
    assert all(info[field] in table for field in ("version", "backend", "device", "libraries"))


def test_the_socket_option_goes_anywhere_and_beats_the_environment(daemon, folder):
    elsewhere = Arrayctl(folder / "absent.sock")
    assert "NO_DAEMON" in elsewhere.fails("info")
    elsewhere.ok("--socket", daemon.socket, "info")
    elsewhere.ok("info", f"--socket={daemon.socket}")


def test_a_full_stdout_is_an_error(arrayctl):
    with Path("/dev/full").open("wb") as full:
        assert "No space left" in arrayctl.fails("info", "--json", stdout=full)


@pytest.mark.parametrize(
    ("command", "mentions"),
    [
        ("--help", "info sort conv --socket --version"),
        ("help", "info sort conv"),
        ("info -h", "--json --socket"),
        ("help sort", "--axis --descending --ascending --indices --top"),
        ("conv x.npy --help", "--stride --padding --dilation --groups --flip --bias LOW:HIGH"),
    ],
)
def test_help_needs_no_daemon(folder, command, mentions):
    text = Arrayctl(folder / "absent.sock").ok(*command.split()).stdout.decode()
    assert text.startswith("Usage: arrayctl")
    assert [word for word in mentions.split() if word not in text] == []


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("", "a command is missing"),
        ("srot", "unknown command 'srot'"),
        ("--json info", "option '--json'"),
        ("info -x", "option '-x'"),
        ("info --json=1", "takes no value"),
        ("info now", "unexpected argument 'now'"),
        ("sort -o y", "IN is missing"),
        ("sort x", "-o OUT is missing"),
        ("sort x -o", "-o needs a value"),
        ("sort x -o y --axis 1.5", "--axis needs an integer"),
        ("sort x -o y --axis 4294967296", "--axis must be at most"),
        ("sort x -o y --top -1", "--top must be at least 0"),
        ("sort x -o y --top 99999999999999999999", "--top needs an integer"),
        ("sort x -o y --ascending --descending", "exclude each other"),
        ("conv x -o y", "W is missing"),
        ("conv x w -o y --groups 0", "--groups must be at least 1"),
        ("conv x w -o y --stride 0", "--stride needs"),
        ("conv x w -o y --stride 1:2", "--stride needs"),
        ("conv x w -o y --dilation 1,", "--dilation needs"),
        ("conv x w -o y --padding 1:-1", "--padding needs"),
        ("conv x w -o y --padding 1,1,1,1", "--padding needs"),
    ],
)
def test_a_mistake_on_the_command_line_points_to_help(arrayctl, command, cause):
    complaint = arrayctl.fails(*command.split(), status=2)
    assert cause in complaint
    assert "--help" in complaint
