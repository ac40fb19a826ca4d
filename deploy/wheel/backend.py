"""The build back end of pyproject.toml: scikit-build-core, and then what makes its wheel portable.

auditwheel copies in the shared libraries that a manylinux system may lack, under names that clash
with no other copy, and tags the wheel with the oldest glibc that can run it.
"""

import os
import re
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory

from scikit_build_core import build
from scikit_build_core.build import (
    build_sdist,
    get_requires_for_build_sdist,
    prepare_metadata_for_build_wheel,
)

__all__ = [
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
    "prepare_metadata_for_build_wheel",
]

Settings = dict[str, str | list[str]]

PACKING_TOOLS = ["auditwheel>=6.5", "patchelf", "wheel"]
NVIDIA_LIBRARIES = ["cudart", "cublasLt", "nvrtc"]

# The oldest that will do: what it compiles runs on every later driver and library.
TOOLKIT = [
    "cuda-toolkit[nvcc,crt,nvvm,cccl,cudart,cublas,nvrtc,nvtx]==13.0.*",
    "nvidia-cudnn-cu13==9.19.*",
]


def wants_toolkit_from_pypi() -> bool:
    """ARRAYD_TOOLKIT decides. By default, a GPU's machine that has no nvcc does."""
    has_gpu_only = Path("/dev/nvidiactl").exists() and not shutil.which("nvcc")
    choice = os.environ.get("ARRAYD_TOOLKIT") or ("pypi" if has_gpu_only else "system")
    if choice not in ("pypi", "system"):
        sys.exit(f"arrayd: ARRAYD_TOOLKIT is {choice!r}, but must be 'pypi' or 'system'.")
    return choice == "pypi"


def toolkit_settings() -> Settings:
    """Points CMake at NVIDIA's wheels, which lack the unversioned names that it would seek."""
    nvidia = metadata.distribution("nvidia-cuda-nvcc").locate_file("nvidia")
    lib = f"{nvidia}/cu13/lib"
    os.environ["LIBRARY_PATH"] = lib  # nvcc looks in lib64
    variables = {
        "ARRAYD_CUDA": "ON",
        "CUDAToolkit_ROOT": f"{nvidia}/cu13",
        "CUDNN_INCLUDE_DIR": f"{nvidia}/cudnn/include",
        "CUDA_CUDART": f"{lib}/libcudart.so.13",
    } | {f"CUDA_{name}_LIBRARY": f"{lib}/lib{name}.so.13" for name in NVIDIA_LIBRARIES}
    return {f"cmake.define.{name}": value for name, value in variables.items()}


def run_module(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", *arguments], check=True)


def answer_of(*command: str) -> list[str]:
    """The lines that a package manager prints; none where there is no such manager."""
    if not shutil.which(command[0]):
        return []
    return subprocess.run(command, capture_output=True, text=True).stdout.splitlines()


def licence_files(library: str) -> list[Path]:
    """Those of the system's package that holds a library. Debian's cite common texts by path."""
    for line in answer_of("dpkg-query", "--search", f"*/{library}"):
        notice = Path("/usr/share/doc", line.split(":")[0], "copyright")
        if notice.exists():
            text = notice.read_text(errors="replace")
            cited = re.findall(r"/usr/share/common-licenses/[\w.-]*\w", text, re.ASCII)
            return [notice, *map(Path, set(cited))]
    return list(map(Path, answer_of("rpm", "-qf", "--licensefiles", f"/usr/lib64/{library}")))


def add_licences(tree: Path) -> None:
    (info,) = tree.glob("*.dist-info")
    for copy in tree.glob("arrayd.libs/*"):
        library = re.sub(r"-[0-9a-f]{8}\.", ".", copy.name)
        folder = info / "licenses" / library.split(".")[0]
        files = [path for path in licence_files(library) if path.is_file()]
        if not files:
            print(f"arrayd: no licence was found for {library}.", file=sys.stderr)
        for path in files:
            folder.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, folder)


def require_compiler(variable: str, default: str) -> None:
    """CMake names the other packages that are missing, but needs a compiler to look for them."""
    if not os.environ.get(variable) and not shutil.which(default):
        packages = Path("deploy/bootstrap").read_text().split("packages=(")[1].split(")")[0]
        sys.exit(
            f"arrayd: the build needs a compiler, and {default} was not found. On Debian or Ubuntu:"
            f"\n  sudo apt-get install {' '.join(packages.split())}"
        )


def get_requires_for_build_wheel(config_settings: Settings | None = None) -> list[str]:
    toolkit = TOOLKIT if wants_toolkit_from_pypi() else []
    require_compiler("CC", "cc")
    if toolkit:
        require_compiler("CXX", "g++")
    return build.get_requires_for_build_wheel(config_settings) + PACKING_TOOLS + toolkit


def build_wheel(
    wheel_directory: str,
    config_settings: Settings | None = None,
    metadata_directory: str | None = None,
) -> str:
    settings = config_settings or {}
    if wants_toolkit_from_pypi():
        settings = toolkit_settings() | settings
    with TemporaryDirectory() as name:
        scratch = Path(name)
        plain = scratch / build.build_wheel(name, settings, metadata_directory)

        excluded = (f"--exclude=lib{library}.so.*" for library in NVIDIA_LIBRARIES)
        run_module("auditwheel", "repair", plain, "-z0", "-w", scratch / "repaired", *excluded)
        (repaired,) = (scratch / "repaired").iterdir()

        run_module("wheel", "unpack", repaired, "--dest", scratch / "unpacked")
        (tree,) = (scratch / "unpacked").iterdir()
        add_licences(tree)
        run_module("wheel", "pack", tree, "--dest-dir", scratch / "unpacked")
        (finished,) = (scratch / "unpacked").glob("*.whl")
        shutil.move(finished, Path(wheel_directory, finished.name))
        return finished.name
