"""The installed product works away from the checkout."""

import fcntl
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from dumpmaker import cache
from harness import program
from harness.tools import run_tool

DEMO = program.ROOT / "fixtures/dumps/chunk-assert/core.zst"
C_LIBRARY = re.compile(r"(libc|libm|libresolv|libdl|libpthread|librt)\.so|ld-linux")


@pytest.fixture(scope="module")
def packages(tmp_path_factory, every_build):
    """The folder that scripts/package filled. The workers of one run share it."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "packages"
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not list(folder.glob("*.nupkg")):
            run_tool(program.ROOT / "scripts/package", folder, every_build[0].path.parent)
    return folder


@pytest.fixture(scope="module")
def package(tmp_path_factory, packages):
    """The folder into which the .deb was unpacked."""
    folder = tmp_path_factory.mktemp("package")
    run_tool("dpkg-deb", "--extract", next(packages.glob("*.deb")), folder)
    return folder / "usr"


def test_tarball_brings_every_library_but_the_c_library(packages, tmp_path):
    run_tool("tar", "--extract", "--file", next(packages.glob("*.tar.gz")), "--strip-components=1", cwd=tmp_path)
    rtdump, folder = tmp_path / "bin/rtdump", tmp_path / "lib/rtdump"
    brought = {path.name for path in folder.iterdir()}
    dynamic_sections = run_tool("readelf", "--dynamic", rtdump, *folder.iterdir())
    needed = set(re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic_sections))
    assert {name for name in needed - brought if not C_LIBRARY.match(name)} == set()
    for source in [*(program.ROOT / "analyzer").rglob("*.c"), *(program.ROOT / "sos").rglob("*.c")]:
        for stem in re.findall(r'(?:files\[\] = \{|load\()"(lib[^".]+)\.so', source.read_text()):
            assert any(name.startswith(f"{stem}.so") for name in brought), f"{source.name} loads {stem}"
    assert (tmp_path / "share/doc/rtdump/licences/libjansson4").is_file()

    run = subprocess.run([rtdump, DEMO], env={"LD_DEBUG": "libs"}, capture_output=True, text=True, check=False)
    assert (run.returncode, "chunk.bad-method-table" in run.stdout) == (1, True)
    loaded = [Path(path).resolve() for path in re.findall(r"calling init: (.*)", run.stderr)]
    assert folder / "libzstd.so.1" in loaded
    assert [path for path in loaded if path.parent != folder and not C_LIBRARY.match(path.name)] == []


def test_dotnet_tool_is_the_program_itself(packages, tmp_path):
    run_tool(cache.sdk(), "tool", "install", "--tool-path", tmp_path, "--source", packages, "rtdump")
    tool = program.Program(tmp_path / "rtdump")
    assert tool.path.read_bytes().startswith(b"\x7fELF")
    assert tool.report(DEMO)["findings"][0]["id"] == "chunk.bad-method-table"
    assert subprocess.run([tool.path, tmp_path / "absent"], capture_output=True, check=False).returncode == 2


def test_packaged_program_analyses_a_dump(package, tmp_path):
    report = program.Program(package / "bin/rtdump").report(shutil.copy(DEMO, tmp_path), cwd=tmp_path)
    assert report["findings"][0]["id"] == "chunk.bad-method-table"


def test_package_holds_every_manual_page_and_both_completions(package):
    installed = {path.name for path in package.glob("share/man/*/*")}
    aliases = {"rtdump-run.1", "rtdump_crash_init.3"}
    assert installed == {path.name for path in (program.ROOT / "man").iterdir()} | aliases
    run_tool("zsh", "-n", package / "share/zsh/vendor-completions/_rtdump")
    script = 'source "$1"; COMP_WORDS=(rtdump triage --ma); COMP_CWORD=2; _rtdump; echo "${COMPREPLY[@]}"'
    assert (
        run_tool("bash", "-c", script, "bash", package / "share/bash-completion/completions/rtdump") == "--markdown\n"
    )


def test_pkg_config_finds_the_crash_library(package):
    flags = run_tool("pkg-config", "--cflags", "--libs", next(package.rglob("rtdump-crash.pc"))).split()
    folders = {flag[:2]: Path(flag[2:]) for flag in flags}
    assert list(folders["-I"].rglob("*.h"))
    assert (folders["-L"] / "librtdump-crash.so").exists()
