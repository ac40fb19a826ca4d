"""An output changes only when the command succeeds, and a terminal sees the progress."""

import errno
import fcntl
import io
import os
import pty
import re
import resource
import select
import signal
import stat
import struct
import subprocess
import termios
from pathlib import Path

import numpy as np
import pytest
from harness import MIB, PATIENCE, Arrayctl, wait_until
from reference import assert_same, sample

X = sample("float32", (4, 1000))
OUT = Path("out.npy")


@pytest.fixture(autouse=True)
def _files(arrayctl):
    np.save("in.npy", X)
    OUT.write_bytes(b"precious")


def listing():
    return sorted(path.name for path in Path().iterdir())


def assert_untouched():
    assert OUT.read_bytes() == b"precious"
    assert listing() == ["in.npy", "out.npy"]


def assert_sorted(file):
    assert_same(np.load(file), np.sort(X))


def test_after_an_error_from_the_daemon(arrayctl):
    arrayctl.fails("sort", "in.npy", "-o", OUT, "--axis", 2)
    assert_untouched()


def test_after_a_pipe_that_ends_early(arrayctl):
    arrayctl.fails("sort", "-", "-o", OUT, input=Path("in.npy").read_bytes()[:-4])
    assert_untouched()


def test_with_no_daemon(folder):
    complaint = Arrayctl(folder / "absent.sock").fails("sort", "in.npy", "-o", OUT)
    assert "absent.sock" in complaint
    assert "Start arrayd" in complaint
    assert_untouched()


def test_after_a_write_that_fails_halfway(arrayctl):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    complaint = arrayctl.fails("sort", "in.npy", "-o", OUT, preexec_fn=limit_file_size)
    assert "out.npy: cannot write: File too large" in complaint
    assert_untouched()


def start_and_stall(arrayctl, number, disposition):
    """Returns an arrayctl that has made its temporary file and waits for its last input byte."""
    process = arrayctl.start(
        *("sort", "-", "-o", OUT),
        stdin=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(number, disposition),
    )
    process.stdin.write(Path("in.npy").read_bytes()[:-1])
    process.stdin.flush()
    wait_until(lambda: len(listing()) == 3, "the temporary file exists")
    return process


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_after_a_signal(arrayctl, number):
    with start_and_stall(arrayctl, number, signal.SIG_DFL) as process:
        process.send_signal(number)
        assert process.wait(PATIENCE) == -number
    assert_untouched()


def test_nohup_is_respected(arrayctl):
    with start_and_stall(arrayctl, signal.SIGHUP, signal.SIG_IGN) as process:
        process.send_signal(signal.SIGHUP)
        process.communicate(Path("in.npy").read_bytes()[-1:], PATIENCE)
    assert process.returncode == 0
    assert_sorted(OUT)


def test_the_output_may_be_the_input(arrayctl):
    arrayctl.ok("sort", "in.npy", "-o", "in.npy")
    assert_sorted("in.npy")
    assert_untouched()


def test_an_old_file_keeps_its_mode_and_a_new_one_follows_the_umask(arrayctl):
    OUT.chmod(0o604)
    for name, mode in [(OUT, 0o604), (Path("n" * 255), 0o640)]:
        arrayctl.ok("sort", "in.npy", "-o", name, umask=0o027)
        assert stat.S_IMODE(name.stat().st_mode) == mode


@pytest.mark.parametrize("target", ["out.npy", "not-yet.npy"])
def test_links_are_followed(arrayctl, target):
    Path("sub").mkdir()
    Path("sub/inner").symlink_to(f"../{target}")
    Path("outer").symlink_to(Path("sub/inner").absolute())
    arrayctl.ok("sort", "in.npy", "-o", "outer")
    assert Path("outer").is_symlink()
    assert Path("sub/inner").is_symlink()
    assert_sorted(target)


def test_a_redirected_stdout_is_written_in_place(arrayctl):
    with OUT.open("ab") as file:
        arrayctl.ok("sort", "in.npy", "-o", "/dev/stdout", stdout=file)
    assert_sorted(io.BytesIO(OUT.read_bytes().removeprefix(b"precious")))
    assert OUT.read_bytes().startswith(b"precious")


def test_a_fifo_is_written_directly(arrayctl):
    os.mkfifo("fifo")
    with open(os.open("fifo", os.O_RDONLY | os.O_NONBLOCK), "rb") as fifo:
        arrayctl.ok("sort", "in.npy", "-o", "fifo")  # it fits in the pipe's buffer
        assert_sorted(io.BytesIO(fifo.read()))
    assert Path("fifo").is_fifo()


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        (".", "Is a directory"),
        ("absent/out.npy", "No such file"),
        ("in.npy/out.npy", "Not a directory"),
        ("loop", "Too many levels"),
    ],
)
def test_an_unwritable_output_is_named(arrayctl, name, cause):
    Path("loop").symlink_to("loop")
    complaint = arrayctl.fails("sort", "in.npy", "-o", name)
    assert complaint.startswith(f"arrayctl: {name}: ")
    assert cause in complaint


class Terminal:
    """A pseudo-terminal of 60 columns. `fd` is the program's end."""

    def __init__(self):
        self.screen, self.fd = pty.openpty()
        fcntl.ioctl(self.fd, termios.TIOCSWINSZ, struct.pack("4H", 24, 60, 0, 0))

    def finish(self):
        os.close(self.fd)
        shown = b""
        with open(self.screen, "rb", buffering=0) as screen:
            try:
                while part := screen.read(4096):
                    shown += part
            except OSError as error:
                if error.errno != errno.EIO:  # how a terminal says that its last writer has gone
                    raise
        return shown.decode()


def test_binary_is_not_written_to_a_terminal(arrayctl):
    terminal = Terminal()
    assert "is a terminal" in arrayctl.fails("sort", "in.npy", "-o", "-", stdout=terminal.fd)
    assert terminal.finish() == ""


def test_a_large_transfer_shows_a_bar_on_a_terminal_only(arrayctl):
    name = "\x1b[2J" + "long" * 20
    np.save(name, np.zeros((4 * MIB, 1)))
    terminal = Terminal()
    assert arrayctl.run("sort", f"{name}.npy", "-o", OUT, stderr=terminal.fd).returncode == 0
    *frames, last = (frame.removesuffix("\x1b[K") for frame in terminal.finish().split("\r")[1:])

    assert last == ""
    assert all(frame.isprintable() and len(frame) < 60 for frame in frames)
    for verb in "reading", "writing":
        percents = [int(n) for n in re.findall(rf"(\d+)% of 32.0 MiB, {verb}", "\n".join(frames))]
        assert percents == sorted(percents)
        assert percents[0] < percents[-1] == 100
    arrayctl.ok("sort", f"{name}.npy", "-o", OUT)


def test_a_slow_transfer_shows_a_bar_that_an_error_erases(arrayctl):
    terminal = Terminal()
    content = io.BytesIO(Path("in.npy").read_bytes())
    with arrayctl.start("sort", "-", "-o", OUT, stdin=subprocess.PIPE, stderr=terminal.fd) as run:
        while not select.select([terminal.screen], [], [], 0.02)[0]:
            os.write(run.stdin.fileno(), content.read(16))
    assert run.returncode == 1
    assert re.search(r"% of .*\r\x1b\[Karrayctl: standard input: is truncated", terminal.finish())
