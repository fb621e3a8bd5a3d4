"""The installed product works away from the checkout."""

import shutil
from pathlib import Path

import pytest

from harness import program
from harness.tools import run_tool

DEMO = program.ROOT / "fixtures/dumps/chunk-assert/core.zst"


@pytest.fixture(scope="module")
def package(tmp_path_factory, every_build):
    """The folder into which the .deb was unpacked."""
    folder = tmp_path_factory.mktemp("package")
    run_tool("cpack", "--config", every_build[0].path.parent / "CPackConfig.cmake", "-B", folder, cwd=folder)
    run_tool("dpkg-deb", "--extract", next(folder.glob("*.deb")), folder / "root")
    return folder / "root/usr"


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
