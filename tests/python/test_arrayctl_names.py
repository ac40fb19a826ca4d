"""arrayctl put, get, ls, rm and grant, against NumPy and the safetensors package."""

import grp
import json
import os
import pwd
import struct
from pathlib import Path

import numpy as np
import pytest
import safetensors
import safetensors.numpy
from harness import MIB, Arrayctl, Daemon
from reference import assert_same, sample

DTYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8"]
ME = pwd.getpwuid(os.geteuid()).pw_name


def framed(header, data=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def entry(begin=0, end=8, dtype="F32", shape=(2,)):
    return {"dtype": dtype, "shape": shape, "data_offsets": [begin, end]}


def listed(arrayctl, name):
    names = json.loads(arrayctl.ok("ls", "--json").stdout)
    return next((item for item in names if item["name"] == name), None)


@pytest.mark.backend
@pytest.mark.parametrize("options", ["", "--host", "--transient"])
def test_a_npy_file_comes_back_as_it_went(arrayctl, options):
    x = sample("c16", (3, 4, 5))
    np.save("x.npy", np.asfortranarray(x).astype(">c16"))
    arrayctl.ok("put", "lone", "x.npy", *options.split())
    arrayctl.ok("get", "lone", "y.npy")
    assert_same(np.load("y.npy"), x)
    item = listed(arrayctl, "lone")
    placement = "host" if options == "--host" else "device"
    assert item["arrays"] == [
        {"member": None, "dtype": "complex128", "shape": [3, 4, 5], "placement": placement}
    ]
    assert (item["state"] == "transient") == (options == "--transient")
    assert "no complex128" in arrayctl.fails("get", "lone", "y.safetensors")


@pytest.mark.backend
def test_a_safetensors_file_comes_back_as_it_went(arrayctl):
    arrays = {f"layer.{code}:0": sample(code, (3, 5)) for code in DTYPES}
    arrays |= {"empty": np.zeros((0, 3), "f4"), "rank 0": np.array(7), "é\"'\\": np.ones(3, "u1")}
    arrays["large"] = np.arange(9 * MIB // 4 + 1, dtype="i4")
    safetensors.numpy.save_file(arrays, "in.safetensors", metadata={"format": "np"})
    arrayctl.ok("put", "model", "-", input=Path("in.safetensors").read_bytes())
    assert listed(arrayctl, "model")["bytes"] == sum(x.nbytes for x in arrays.values())

    written = arrayctl.ok("get", f"{ME}:model", "-").stdout
    found = safetensors.numpy.load(written)
    assert found.keys() == arrays.keys()
    for name, x in arrays.items():
        assert_same(found[name], x)
    (length,) = struct.unpack_from("<Q", written)
    for name, place in json.loads(written[8 : 8 + length]).items():
        assert (8 + length + place["data_offsets"][0]) % arrays[name].itemsize == 0

    arrayctl.ok("get", "model", "one.npy", "--member", "layer.f2:0")
    assert_same(np.load("one.npy"), arrays["layer.f2:0"])
    assert "--member" in arrayctl.fails("get", "model", "all.npy")
    assert "no member 'nope'" in arrayctl.fails("get", "model", "x", "--member=nope")
    assert "takes .npy" in arrayctl.fails("sort", "in.safetensors", "-o", "x")


def test_bfloat16_keeps_its_bits(arrayctl):
    bits = np.arange(1 << 16, dtype="u2").tobytes()
    original = framed({"w": entry(0, len(bits), "BF16", [256, 256])}, bits)
    arrayctl.ok("put", "half", "-", input=original)
    assert listed(arrayctl, "half")["arrays"][0]["dtype"] == "bfloat16"
    arrayctl.ok("get", "half", "w.safetensors", "--member", "w")
    written = Path("w.safetensors").read_bytes()
    assert safetensors.deserialize(written) == safetensors.deserialize(original)
    assert ".safetensors" in arrayctl.fails("get", "half", "w.npy", "--member", "w")


def test_a_lone_array_can_be_saved_as_safetensors(arrayctl):
    np.save("x.npy", np.arange(3))
    arrayctl.ok("put", "ids", "x.npy")
    arrayctl.ok("get", f"{os.geteuid()}:ids", "x.safetensors")
    assert safetensors.numpy.load_file("x.safetensors")["ids"].tolist() == [0, 1, 2]


def many(count):
    return framed({str(i): entry(i, i + 1, "U8", [1]) for i in range(count)}, bytes(count))


def test_no_file_is_named_for_one_format_and_written_in_another(arrayctl):
    x = sample("f4", (1, 1, 3))
    np.save("x.npy", x)
    safetensors.numpy.save_file({"a": x, "b": x}, "x.safetensors")
    arrayctl.ok("put", "one", "x.npy")
    arrayctl.ok("put", "two", "x.safetensors")
    for command, complaint in [
        ("get one y.npz", "would hold .npy data, and not .npz"),
        ("get two y.npz", "would hold .safetensors data, and not .npz"),
        ("get two y.NPY", "is a group"),
        ("sort x.npy -o y.safetensors", "would hold .npy data, and not .safetensors"),
        ("conv x.npy x.npy -o y.npy.gz", "would hold .npy data, and not .gz"),
    ]:
        assert complaint in arrayctl.fails(*command.split())
    assert sorted(os.listdir()) == ["x.npy", "x.safetensors"]
    arrayctl.ok("get", "one", "y.SafeTensors")
    assert_same(safetensors.numpy.load_file("y.SafeTensors")["one"], x)


def test_the_largest_group(arrayctl):
    arrayctl.ok("put", "largest", "-", input=many(2048))
    assert len(safetensors.numpy.load(arrayctl.ok("get", "largest", "-").stdout)) == 2048
    arrayctl.ok("rm", "largest")


EIGHT = bytes(8)
BAD_FILES = {
    "'F8_E4M3', which arrayd lacks": framed({"a": entry(0, 2, "F8_E4M3")}, bytes(2)),
    "'b' overlaps 'a'": framed({"a": entry(), "b": entry(4, 12)}, bytes(12)),
    "4 bytes before 'b' are unused": framed({"a": entry(), "b": entry(12, 20)}, bytes(20)),
    "takes 8 bytes, but is placed from 0 to 4": framed({"a": entry(0, 4)}, bytes(4)),
    "placed from -8 to 0": framed({"a": entry(-8, 0)}),
    "has 5 of its 8 bytes": framed({"a": entry()}, bytes(5)),
    "trailing data": framed({"a": entry()}, bytes(9)),
    "ends inside its header": framed({"a": entry()})[:-1],
    "the limit is 16 MiB": struct.pack("<Q", 1 << 40) + b"{",
    "duplicate object key": framed(b'{"a":{},"a":{}}'),
    "at byte": framed(b'{"a":'),
    "in 'a'": framed({"a": {"dtype": "F32"}}),
    "no list of lengths": framed({"a": entry(shape=[-1, -2])}, EIGHT),
    "rank 17": framed({"a": entry(shape=[2] + [1] * 16)}, EIGHT),
    "overflows": framed({"a": entry(shape=[1 << 62, 4])}, EIGHT),
    "has 0 arrays": framed({"__metadata__": {}}),
    "has 2049 arrays": many(2049),
    "1 to 255 bytes": framed({"n" * 256: entry()}, EIGHT),
    "control character": framed({"\x1b[2J\n": entry()}, EIGHT),
    "'\\x1b[2J\\x0a' in dtype": framed({"\x1b[2J\n": entry(dtype="F4")}, EIGHT),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_is_explained_and_publishes_nothing(arrayctl, cause):
    Path("bad").write_bytes(BAD_FILES[cause])
    assert cause in arrayctl.fails("put", "bad", "bad")
    assert cause in arrayctl.fails("put", "bad", "-", input=BAD_FILES[cause])
    assert listed(arrayctl, "bad") is None


def test_a_git_lfs_pointer_is_named(arrayctl):
    Path("m.safetensors").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert "git lfs pull" in arrayctl.fails("put", "m", "m.safetensors")


def test_grant_ls_and_rm(arrayctl):
    name, group = 'say "hi" \\ %s', grp.getgrgid(os.getegid())
    arrayctl.ok("put", name, "-", input=framed({"a": entry(0, 2048, shape=[2, 256])}, bytes(2048)))
    for options, access, shown in [
        (["--group", group.gr_name], ("group", group.gr_name), f"group:{group.gr_name}"),
        (["--everyone"], ("everyone", None), "everyone"),
        (["--group", "4000000123"], ("group", "4000000123"), "group:4000000123"),
        (["--private"], ("private", None), "private"),
    ]:
        arrayctl.ok("grant", name, *options)
        item = listed(arrayctl, name)
        assert (item["access"], item["group"]) == access
        rows = arrayctl.ok("ls", "--members").stdout.decode().splitlines()
        at = next(i for i, row in enumerate(rows) if name in row)
        assert rows[at].split()[:5] == [ME, "2.0", "KiB", "0", shown]
        assert rows[at + 1].endswith("a  float32 (2, 256)")

    assert "no group" in arrayctl.fails("grant", name, "--group", "no\nsuch")
    assert "one of" in arrayctl.fails("grant", name, status=2)
    assert "one of" in arrayctl.fails("grant", name, "--everyone", "--private", status=2)
    arrayctl.ok("rm", name)
    assert listed(arrayctl, name) is None
    for command in (["rm", name], ["grant", name, "--everyone"], ["get", name, "x"]):
        assert "NOT_FOUND" in arrayctl.fails(*command)
    assert list(Path().iterdir()) == []


def test_a_name_with_control_characters_stays_text(arrayctl):
    np.save("x.npy", np.arange(3))
    for command in (["put", "x.npy"], ["get", "y"], ["rm"], ["grant", "--everyone"]):
        assert "control character" in arrayctl.fails(command[0], "a\n\x1b[2J", *command[1:])


def test_a_name_cannot_reverse_the_rest_of_its_row(arrayctl):
    np.save("x.npy", sample("f4", (2,)))
    arrayctl.ok("put", "é\u202eb\u2067", "x.npy")
    assert r" é\xe2\x80\xaeb\xe2\x81\xa7  float32 (2)" in arrayctl.ok("ls").stdout.decode()


def test_get_gives_one_whole_version_while_the_members_change(arrayctl):
    for count in (1, 2):
        safetensors.numpy.save_file({str(i): np.array(count) for i in range(count)}, str(count))
    arrayctl.ok("put", "moving", "1", "--transient")
    for turn in range(20):
        with arrayctl.start("put", "moving", 1 + turn % 2, "--transient"):
            found = safetensors.numpy.load(arrayctl.ok("get", "moving", "-").stdout)
        assert {int(x) for x in found.values()} == {len(found)}


def test_ls_shows_what_is_on_disk_and_what_is_damaged(folder):
    with Daemon(folder) as daemon:
        for name in ("hurt", "whole"):
            before = set(daemon.state.rglob("*"))
            Arrayctl(daemon.socket).ok("put", name, "-", input=many(3))
            if name == "hurt":
                (stored,) = (p for p in set(daemon.state.rglob("*")) - before if p.is_file())
    stored.write_bytes(b"rubbish")
    with Daemon(folder) as daemon:
        arrayctl = Arrayctl(daemon.socket)
        names = {item["state"]: item for item in json.loads(arrayctl.ok("ls", "--json").stdout)}
        assert (names["on-disk"]["name"], names["damaged"]["arrays"]) == ("whole", [])
        assert b"damaged" in arrayctl.ok("ls").stdout
        assert "STORAGE_ERROR" in arrayctl.fails("get", "hurt", "-")
        arrayctl.ok("rm", names["damaged"]["name"])


def test_info_shows_limits_and_quotas(folder):
    with Daemon(folder, "--user-quota=3M", "--max-disk=1G", "--user-handles=77") as daemon:
        info = daemon.info()
        assert (info["quotas"]["device_bytes"], info["quotas"]["handles"]) == (3 * MIB, 77)
        assert (info["limits"]["disk_bytes"], info["quotas"]["disk_bytes"]) == (1 << 30, 0)
        table = Arrayctl(daemon.socket).ok("info").stdout.decode()
        assert "disk - 1.0 GiB 0 B none" in " ".join(table.split())
