"""The commands that a wheel puts on PATH. Each becomes the program in the wheel's native/bin."""

import os
import signal
import sys
from typing import NoReturn


def _become(name: str) -> NoReturn:
    # Python ignores these two, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    program = os.path.join(os.path.dirname(__file__), "native", "bin", name)
    os.execv(program, [name, *sys.argv[1:]])


def arrayctl() -> NoReturn:
    _become("arrayctl")


def arrayd() -> NoReturn:
    _become("arrayd")
