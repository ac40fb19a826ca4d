"""Runs a Python program in a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

from harness import PATIENCE


def run_python(program, socket, *arguments):
    """Gives the output of a script, or of source text, which may import this folder's modules."""
    source = [program] if isinstance(program, Path) else ["-c", program]
    result = subprocess.run(
        [sys.executable, "-W", "ignore::DeprecationWarning", *source, *arguments],
        cwd=Path(__file__).parent,
        env=os.environ | {"ARRAYD_SOCKET": str(socket)},
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert (result.returncode, result.stderr) == (0, ""), result.stderr
    return result.stdout
