"""The configuration file, flags over it, and SIGHUP."""

import re
import signal
import socket
import subprocess
import urllib.request

import pytest
from harness import ARRAYD, MIB, PATIENCE, SOURCE, Daemon, wait_until
from raw_client import Client, DaemonError
from supervisor import NOBODY, allocate, connect_as, free_port, needs_root

PLAIN = "[limits]\nconnections = 7\n\n[quota]\ndevice-memory = 1.5M\nhandles = 99\n"


def configured(folder, text, *flags):
    (folder / "conf").write_bytes(text.encode())
    return Daemon(folder, "--config", folder / "conf", *flags)


def check(folder, contents):
    (folder / "conf").write_bytes(contents)
    command = [ARRAYD, "--check", "--config", "conf", "--socket", "s", "--state-dir", "state"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=PATIENCE)


def reload(daemon, text):
    """Returns what the daemon says about it."""
    before = len(daemon.log)
    (daemon.socket.parent / "conf").write_text(text)
    daemon.process.send_signal(signal.SIGHUP)
    wait_until(lambda: re.search("(reloaded|keeping).*\n", daemon.log[before:]), "it reloads")
    return daemon.log[before:]


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace("\n", " \t\n\t  ").rstrip(),
        PLAIN.replace("\n", " # é\n; handles = 1\n"),
        "#" + "handles = 1 " * 2000 + "\n" + PLAIN.replace("99", "99 ;" + "x" * 500),
        PLAIN.upper().replace(" = ", ": ").replace("1.5M", "1536 KiB"),
    ],
    ids=["plain", "windows", "cr", "indented", "comments", "long-comments", "spelling"],
)
def test_files_as_people_save_them_read_alike(folder, text):
    with configured(folder, text) as daemon, Client(daemon.socket) as client:
        info = client.info()
    assert (info.limits.connections, info.quotas.handles) == (7, 99)
    assert info.quotas.device_bytes == info.quotas.host_bytes == 1.5 * MIB


@pytest.mark.parametrize(
    ("contents", "complaint"),
    [
        (b"[quota]\r\n\r\ndisk = lots\r\n", "conf:3: 'disk' is 'lots', and must be a size"),
        (b"[quota]\ndisk = 1,5G", "conf:2: 'disk' is '1,5G'"),
        (b"[quota]\ndisk = 1.024", "conf:2: 'disk' is '1.024'"),
        (b"[quota]\ndisk = 0", "conf:2: 'disk' is '0'"),
        (b"[quota]\ndisk =", "conf:2: 'disk' is ''"),
        (b"[quota]\nhandles = 1e3", "conf:2: 'handles' is '1e3'"),
        (b"[quota]\ndisk = \x1b[2J", "conf:2: 'disk' is '?[2J'"),
        (b"[daemon]\nmetrics = :80", "conf:2: 'metrics' is ':80'"),
        (b"[daemon]\nlog-level = loud", "conf:2: 'log-level' is 'loud'"),
        (b"[quota]\ndisks = 1G", "conf:2: 'disks' is not a setting"),
        (b"[quotas]\ndisk = 1G", "conf:2: 'disk' is in 'quotas', which is not"),
        (b"log-level = info", "conf:1: 'log-level' belongs under [daemon]"),
        (b"[quota]\ndisk = 1G\ndisk = 2G", "conf:3: 'disk' was set on line 2"),
        (b"[user 0]\ndisk = 1G\n[user root]\ndisk = 2G", "conf:4: 'disk' was set for the user"),
        (b"[user no-such-user]\ndisk = 1G", "conf:2: this machine has no user 'no-such-user'"),
        (b"[quota]\ndisk 1G\nhandles = x", "conf:2: this is not 'key = value'"),
        (b"[quota] disk = 1G", "conf:1: '[quota] disk = 1G' is not a [section]"),
        (b"[quota]\ndisk = " + b"1" * 300, "is longer than any setting"),
        (b"#" * 70000, "conf:1: the line is longer than"),
        (PLAIN.encode("utf-16"), "conf:1: the file has a NUL byte, as UTF-16 does"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else value,
)
def test_a_mistake_is_named_with_its_place(folder, contents, complaint):
    verdict = check(folder, contents)
    assert verdict.returncode == 2
    assert complaint in verdict.stderr


def test_check_says_which_file_it_read(folder):
    assert check(folder, PLAIN.encode()).stderr == "arrayd: conf is valid\n"
    command = [ARRAYD, "--check", "--socket", "s", "--state-dir", "state"]
    verdict = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    assert "a daemon on s has no configuration file" in verdict.stderr


def test_a_file_that_was_asked_for_must_be_readable(folder):
    for path, cause in [(folder / "missing", "No such file"), (folder, "Is a directory")]:
        daemon = Daemon(folder, "--config", path)
        assert daemon.wait() == 2
        assert str(path) in daemon.log
        assert cause in daemon.log


def test_the_example_shows_every_setting_and_is_valid_without_its_hashes(folder):
    example = re.sub(r"(?m)^#(?=\S)", "", (SOURCE / "deploy/systemd/arrayd.conf").read_text())
    assert check(folder, example.encode()).returncode == 0
    keys = re.findall(r"(?m)^  --\S+ \S+ +([a-z-]+): ", subprocess.getoutput(f"{ARRAYD} --help"))
    assert re.findall(r"(?m)^([a-z-]+) = ", example.split("[user 1000]")[0]) == keys


def test_flags_override_the_file_also_after_a_reload(folder):
    with (
        configured(folder, PLAIN, "--user-handles", "5") as daemon,
        Client(daemon.socket) as client,
    ):
        assert client.info().quotas.handles == 5
        reload(daemon, PLAIN.replace("7", "8"))
        assert (client.info().quotas.handles, client.info().limits.connections) == (5, 8)


@needs_root
def test_a_user_can_have_other_quotas(folder):
    with (
        configured(folder, PLAIN + f"[user {NOBODY}]\ndevice-memory = 4M\n") as daemon,
        Client(daemon.socket) as own,
        connect_as(NOBODY, daemon) as other,
    ):
        assert other.info().quotas.handles == 99
        allocate(other, 3 * MIB)
        with pytest.raises(DaemonError, match="QUOTA_EXCEEDED"):
            allocate(own, 3 * MIB)


def test_a_reload_changes_quotas_and_takes_nothing_away(folder):
    with configured(folder, PLAIN) as daemon, Client(daemon.socket) as client:
        held = allocate(client, MIB)
        assert "reloaded" in reload(daemon, "[limits]\ndevice-memory = 4K\n")
        with pytest.raises(DaemonError, match="OUT_OF_MEMORY"):
            allocate(client, 1)
        assert client.call({"read": {"handle": held, "count": 2}}).data == bytes(2)
        reload(daemon, "")
        allocate(client, 8 * MIB)


def test_a_bad_reload_changes_nothing(folder):
    port = free_port()
    good = f"{PLAIN}[daemon]\nmetrics = 127.0.0.1:{port}\n"
    with configured(folder, good) as daemon, socket.create_server(("127.0.0.1", 0)) as taken:
        changed = good.replace("= 99", "= 1")
        assert "conf:9: 'device' is 'tpu'" in reload(daemon, changed + "device = tpu\n")
        in_use = changed.replace(f":{port}", f":{taken.getsockname()[1]}")
        assert "already in use" in reload(daemon, in_use)
        with Client(daemon.socket) as client:
            assert client.info().quotas.handles == 99
        assert (
            urllib.request.build_opener(urllib.request.ProxyHandler({}))
            .open(f"http://127.0.0.1:{port}/metrics", timeout=PATIENCE)
            .status
            == 200
        )
        reload(daemon, PLAIN)
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", port))


def test_the_log_level_follows_a_reload(folder):
    with configured(folder, "") as daemon, Client(daemon.socket) as client:
        for text, lines in [("", 0), ("[daemon]\nlog-level = debug\n", 1)]:
            reload(daemon, text)
            with pytest.raises(DaemonError):
                client.call({"read": {"handle": 5}})
            assert daemon.log.count("BAD_HANDLE read") == lines
