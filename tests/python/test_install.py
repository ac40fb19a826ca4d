"""What `cmake --install` leaves works from where it is."""

import os
import re
import subprocess

import pytest
from harness import BUILD, SOURCE

OUTSIDE = SOURCE / "tests/packages/outside"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    path = tmp_path_factory.mktemp("prefix")
    subprocess.run(["cmake", "--install", BUILD, "--prefix", path], check=True)
    return path


@pytest.mark.parametrize("manager", ["system", "user"])
def test_the_units_name_the_installed_daemon_and_satisfy_systemd(prefix, manager, tmp_path):
    folder = prefix / "lib/systemd" / manager
    assert f"ExecStart={prefix}/bin/arrayd --gpu %i" in (folder / "arrayd@.service").read_text()
    command = ["systemd-analyze", f"--{manager}", "verify", *folder.iterdir()]
    env = os.environ | {"XDG_RUNTIME_DIR": str(tmp_path)}
    verdict = subprocess.run(command, capture_output=True, text=True, env=env)
    assert verdict.returncode == 0, verdict.stderr
    # An unknown key or value is only a warning. Those about the machine's own units are not ours.
    assert "arrayd" not in verdict.stderr


def test_the_system_unit_has_an_exposure_of_two_at_most(prefix):
    unit = prefix / "lib/systemd/system/arrayd@.service"
    command = ["systemd-analyze", "security", "--offline=true", "--threshold=20", unit]
    verdict = subprocess.run(command, capture_output=True, text=True)
    if "unrecognized option" in verdict.stderr:
        pytest.skip("systemd is older than 250")
    assert verdict.returncode == 0, verdict.stdout + verdict.stderr


GPU, AUDIO, SWITCH = (("0x10de", kind) for kind in ("0x030200", "0x040300", "0x068000"))
OTHER_DISPLAY = ("0x1a03", "0x030000")


@pytest.mark.parametrize(
    ("devices", "sockets"),
    [([], 1), ([OTHER_DISPLAY], 1), ([OTHER_DISPLAY, GPU, AUDIO, GPU, SWITCH, GPU], 3)],
)
def test_every_gpu_gets_a_socket(prefix, tmp_path, devices, sockets):
    for slot, (vendor, kind) in enumerate(devices):
        device = tmp_path / f"bus/pci/devices/0000:{slot:02}:00.0"
        device.mkdir(parents=True)
        (device / "vendor").write_text(vendor + "\n")
        (device / "class").write_text(kind + "\n")
    generator = prefix / "lib/systemd/system-generators/arrayd-generator"
    subprocess.run([generator, tmp_path], env=os.environ | {"SYSFS_PATH": tmp_path}, check=True)
    wanted = sorted((tmp_path / "arrayd.target.wants").iterdir())
    assert [link.name for link in wanted] == [f"arrayd@{n}.socket" for n in range(sockets)]
    assert all(link.exists() for link in wanted)


def test_the_installed_arrayctl_finds_its_library(prefix, daemon):
    subprocess.run([prefix / "bin/arrayctl", "--socket", daemon.socket, "info"], check=True)


def output_of(*command, **run):
    return subprocess.check_output(command, text=True, **run)


def setting(name):
    cache = (BUILD / "CMakeCache.txt").read_text()
    return re.search(rf"^{name}:\w+=(.*)$", cache, re.MULTILINE)[1]


def test_the_library_is_versioned_and_exports_exactly_what_the_header_declares(prefix):
    library = prefix / setting("CMAKE_INSTALL_LIBDIR") / "libarrayd.so"
    assert re.search(r"SONAME +libarrayd\.so\.0\n", output_of("objdump", "-p", library))
    symbols = output_of("nm", "--dynamic", "--defined-only", library).splitlines()
    exported = {line.split()[2].split("@")[0] for line in symbols if " A " not in line}
    header = (prefix / "include/arrayd.h").read_text()
    declared = set(re.findall(r"^AD_API [^(]*\b(ad_\w+)\(", header, re.MULTILINE))
    assert exported == declared


@pytest.mark.parametrize("language", ["cc -xc -std=c99", "c++ -xc++ -std=c++11"])
def test_the_header_is_strictly_valid(prefix, language):
    flags = ["-fsyntax-only", "-pedantic-errors", "-Wall", "-Wextra", "-Werror"]
    output_of(*language.split(), *flags, "-I", prefix / "include", OUTSIDE / "outside.c")


def test_an_outside_program_builds_with_pkg_config_and_with_cmake(prefix, daemon):
    lib, sanitizers = prefix / setting("CMAKE_INSTALL_LIBDIR"), setting("ARRAYD_SANITIZE")
    env = os.environ | {
        "PKG_CONFIG_PATH": lib / "pkgconfig",
        "CMAKE_PREFIX_PATH": prefix,
        "LD_LIBRARY_PATH": lib,
        "CFLAGS": sanitizers and f"-fsanitize={sanitizers}",
        "ARRAYD_SOCKET": daemon.socket,
    }
    output_of(OUTSIDE / "check", env=env)


@pytest.mark.parametrize("tree", ["built", "installed"])
def test_no_binary_searches_the_current_directory(prefix, tree):
    top = BUILD if tree == "built" else prefix
    binaries = [*top.glob("bin/*"), *top.glob("lib*/**/lib*.so")]
    paths = re.findall(r"^ +R(?:UN)?PATH *(.*)$", output_of("objdump", "-p", *binaries), re.M)
    assert paths
    assert [p for p in ":".join(paths).split(":") if not p.startswith(("/", "$ORIGIN"))] == []


def options_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text))


def options_in_help(prefix, *command):
    text = output_of(prefix / "bin" / command[0], *command[1:], "--help")
    return options_in(" ".join(re.findall(r"^ +(?:-\w, )?(--[\w-]+(?:, --\w+)?)", text, re.M)))


def commands_in_help(prefix):
    text = output_of(prefix / "bin/arrayctl", "--help")
    return re.findall(r"^  (\w+) ", text.split("Commands:")[1].split("Options:")[0], re.M)


def bash_offers(prefix, *words):
    script = """. "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); "_$1"; echo "${COMPREPLY[@]}" """
    file = prefix / "share/bash-completion/completions" / words[0]
    return set(output_of("bash", "-c", script, file, *words).split())


def zsh_offers(prefix, *words):
    """Outside a terminal, this shows what the script hands to zsh's own _arguments."""
    script = """words=($1); _arguments() { state=arguments; print -l -- ${@%%\\[*}; false }
                complete() { . $1 }; complete $0; true"""
    file = prefix / f"share/zsh/site-functions/_{words[0]}"
    return options_in(output_of("zsh", "-fc", script, file, *words[1:]))


def test_completion_and_the_manual_agree_with_help(prefix):
    commands = commands_in_help(prefix)
    assert bash_offers(prefix, "arrayctl", "") >= set(commands) >= {"put", "doctor"}
    assert bash_offers(prefix, "arrayctl", "--socket", "x", "g") == {"get", "grant"}
    assert bash_offers(prefix, "arrayctl", "put", "name", "") == set()  # which leaves files
    for words in [["arrayd"]] + [["arrayctl", command] for command in commands]:
        options = options_in_help(prefix, *words)
        assert bash_offers(prefix, *words, "-") == options
        assert zsh_offers(prefix, *words) == options
        (page,) = prefix.glob(f"share/man/*/{words[0]}.*")
        assert options <= options_in(page.read_text().replace("\\fB", "").replace("\\-", "-"))


def test_the_manual_pages_are_well_formed(prefix):
    output_of("mandoc", "-Tlint", "-Wwarning", *prefix.glob("share/man/*/*"))


@pytest.mark.parametrize(
    "script",
    [
        "deploy/bootstrap",
        "deploy/quickstart",
        "tests/run",
        "tests/packages/run",
        "tests/packages/wheel",
    ],
)
def test_scripts_explain_themselves(script, tmp_path):
    text = subprocess.check_output([SOURCE / script, "--help"], cwd=tmp_path, text=True)
    assert text.startswith(f"Usage: {script}")
