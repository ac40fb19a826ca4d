"""The libraries that are measured from Python. Each is a class of its own file, with a method for
every op, and is imported only by a process that uses it."""

import importlib
import importlib.metadata
import importlib.util

from report import NotMeasuredError

LABELS = {"arrayd": "Python", "numpy": "NumPy", "torch": "PyTorch", "cupy": "CuPy", "jax": "JAX"}


def load(module, on_gpu):
    return importlib.import_module("library_" + module).Library(on_gpu)


def peers_of(run):
    return ("torch", "cupy", "jax") if run.on_gpu else ("numpy", "torch", "jax")


def require_installed(module, run):
    if run.smoke and module != "numpy":
        raise NotMeasuredError("a smoke test uses NumPy alone")
    if not importlib.util.find_spec(module):
        raise NotMeasuredError(f"{module} is not installed")


def versions():
    found = {
        f"{name} {package.version}"
        for package in importlib.metadata.distributions()
        if (name := package.name or "").split("-")[0] in ("numpy", "torch", "cupy", "jax")
    }
    return ", ".join(sorted(found))
