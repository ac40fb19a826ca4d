"""A wheel, built and installed as a user would, works with its build tree gone.

It is unoptimised and has no CUDA module, to be quick. tests/packages/wheel is the long form."""

import json
import os
import platform
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from harness import PATIENCE, SOURCE, fake_library, machine_with_a_gpu

if sys.version_info < (3, 11):
    pytest.skip("the package needs Python 3.11", allow_module_level=True)

GLIBC = re.compile(r"lib(c|m|mvec|dl|rt|pthread|gcc_s)\.so\.\d|ld-linux.*")  # libc6 needs libgcc_s
SORT = "import arrayd as xp; print(xp.to_numpy(xp.sort(xp.eye(3) @ xp.asarray([3., 1., 2.]))))"
PIP = [sys.executable, "-m", "pip"]


@pytest.fixture(scope="module", autouse=True)
def _outside_the_build_tree(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in ("PYTHONPATH", "LD_PRELOAD"):
            patch.delenv(name, raising=False)
        patch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
        patch.setenv("ARRAYD_TOOLKIT", "system")
        patch.chdir(tmp_path_factory.mktemp("elsewhere"))
        yield


def build(folder, **env):
    command = [*PIP, "wheel", "--no-build-isolation", "--no-deps", "-w", folder, SOURCE]
    env["CMAKE_ARGS"] = "-DARRAYD_CUDA=OFF -DCMAKE_C_FLAGS_DEBUG=-O0"
    env["SKBUILD_CMAKE_BUILD_TYPE"] = "Debug"
    env["CMAKE_BUILD_PARALLEL_LEVEL"] = str(os.cpu_count())
    return subprocess.run(command, env=os.environ | env, capture_output=True, text=True)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    built = build(folder)
    assert built.returncode == 0, built.stdout + built.stderr
    (path,) = folder.iterdir()
    return path


class Venv:
    """Has the wheel installed, and borrows NumPy from the tests' own environment."""

    def __init__(self, folder, wheel):
        self.bin, self.python = folder / "bin", folder / "bin/python"
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
        install = ["--python", self.python, "install", "--quiet", "--no-deps", wheel]
        subprocess.run([*PIP, *install], check=True)
        (self.site,) = folder.glob("lib/*/site-packages")
        (self.site / "tests.pth").write_text(sysconfig.get_path("platlib"))
        self.native = self.site / "arrayd/native"


@pytest.fixture(scope="module")
def venv(wheel, tmp_path_factory):
    return Venv(tmp_path_factory.mktemp("a venv"), wheel)


def binaries(venv):
    return [*venv.native.glob("*/*"), *venv.site.glob("arrayd/*.so"), *bundled(venv)]


def bundled(venv):
    return list(venv.site.glob("arrayd.libs/*"))


def test_the_first_call_starts_the_wheel_s_own_daemon(venv, home):
    assert home.ok(venv.python, "-c", SORT) == "[1. 2. 3.]\n"
    assert Path(f"/proc/{home.pid()}/exe").resolve() == venv.native / "bin/arrayd"
    assert json.loads(home.ok(venv.bin / "arrayctl", "info", "--json"))["backend"] == "cpu"


def test_the_programs_have_the_package_s_version(venv, wheel, home):
    for program in ("arrayd", "arrayctl"):
        assert home.ok(venv.bin / program, "--version").split() == [
            program,
            wheel.name.split("-")[1],
        ]


def test_two_environments_share_a_daemon_that_outlives_its_files(venv, wheel, home, tmp_path):
    other = Venv(tmp_path, wheel)
    publish = "import arrayd as xp; xp.publish('kept', xp.arange(3))"
    home.ok(other.python, "-c", publish)
    first = home.pid()
    subprocess.run([*PIP, "--python", other.python, "uninstall", "-qy", "arrayd"], check=True)
    assert not list(other.site.glob("arrayd*"))
    read = "import arrayd as xp; print(xp.to_numpy(xp.open('kept')))"
    assert home.ok(venv.python, "-c", read) == "[0 1 2]\n"
    assert home.ok(venv.python, "-c", SORT) == "[1. 2. 3.]\n"
    assert home.pid() == first


def test_every_library_comes_from_the_wheel_or_glibc(venv):
    listing = subprocess.check_output(["ldd", *binaries(venv)], text=True)
    places = set(re.findall(r"^\t(\S+) => (.*?)(?: \(0x\w+\))?$", listing, re.MULTILINE))
    assert any("openblas" in name for name, _ in places)
    outside = {name for name, path in places if not path.startswith(str(venv.site))}
    assert [name for name in outside if not GLIBC.fullmatch(name)] == []


def test_bundled_libraries_have_names_of_their_own_and_licences(venv):
    (info,) = venv.site.glob("arrayd-*.dist-info")
    for library in bundled(venv):
        name = re.match(r"(.*)-[0-9a-f]{8}\.", library.name)[1]
        assert "copyright" in (info / "licenses" / name / "copyright").read_text().lower()
    assert (info / "licenses/libsystemd/LGPL-2.1").exists()


def test_the_tag_covers_every_glibc_symbol_that_is_used(venv, wheel):
    tag = re.search(rf"-cp311-abi3-manylinux_2_(\d+)_{platform.machine()}\b", wheel.name)
    headers = subprocess.check_output(["objdump", "-p", *binaries(venv)], text=True)
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", headers))) <= int(tag[1])


@pytest.mark.parametrize(
    ("has_module", "fix"), [(False, "ARRAYD_TOOLKIT=pypi"), (True, "pip install 'arrayd[cuda]'")]
)
def test_a_gpu_that_cannot_be_used_is_an_error_that_names_the_fix(venv, home, has_module, fix):
    (home.folder / "config/arrayd/arrayd.conf").unlink()
    if has_module:  # one that needs a library which is not there
        fake_library(home.folder, "libarrayd-cuda.so", "int nothing;")
        needs = ["--add-needed", "libcudart.so.absent", home.folder / "libarrayd-cuda.so"]
        subprocess.run(["patchelf", *needs], check=True)
    command = [*machine_with_a_gpu(home.folder), venv.python, "-c", SORT]
    process = home.start(*command, LD_LIBRARY_PATH=str(home.folder))
    out, complaint = process.communicate(timeout=PATIENCE)
    assert (process.returncode, out) == (1, "")
    assert "MISSING_LIBRARY" in complaint
    assert fix in complaint
    assert complaint.endswith(("arrayd.conf.\n", "set.\n"))  # nothing was cut to fit


def test_a_build_that_lacks_packages_names_them_all_in_one_command(tmp_path):
    built = build(tmp_path, PKG_CONFIG_LIBDIR=str(tmp_path))
    assert built.returncode != 0
    command = re.search(r"sudo apt-get install (.*)", built.stdout + built.stderr)[1].split()
    assert {"libuv1-dev", "libopenblas-dev", "libncurses-dev"} <= set(command)
    assert set(command) <= set(re.findall(r"[\w-]+", (SOURCE / "deploy/bootstrap").read_text()))


def test_a_build_with_no_compiler_names_it_with_the_rest(tmp_path):
    ask = [sys.executable, "-c", "import backend; backend.get_requires_for_build_wheel()"]
    env = {"PATH": tmp_path, "PYTHONPATH": SOURCE / "deploy/wheel"}
    refusal = subprocess.run(ask, env=env, cwd=SOURCE, capture_output=True, text=True)
    assert refusal.returncode == 1
    assert re.search(r"sudo apt-get install gcc .* libuv1-dev .* python3-dev", refusal.stderr)
