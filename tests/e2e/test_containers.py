"""Dumps as they arrive: compressed, piped, and cut."""

import os
import subprocess

import pytest

from harness.native_program import build, crash
from harness.tools import run_tool

PACKERS = ["zstd", "gzip", "xz", "lz4", "bzip2"]


@pytest.fixture(scope="module")
def core(tmp_path_factory):
    folder = tmp_path_factory.mktemp("containers")
    return crash(build(folder / "program"), folder / "run")


def pack(packer, data):
    blocks = ["-B4"] if packer == "lz4" else []
    return run_tool(packer, "-1", "-c", *blocks, input=data, text=False)


@pytest.mark.parametrize("packer", PACKERS)
def test_compressed_file_of_two_streams_is_known_by_its_content(core, packer, rtdump, tmp_path):
    data = core.read_bytes()
    (tmp_path / "core.txt").write_bytes(pack(packer, data[:70001]) + pack(packer, data[70001:]))
    (tmp_path / "scratch").mkdir()
    report = rtdump.report(tmp_path / "core.txt", env={"TMPDIR": str(tmp_path / "scratch")})
    assert report["threads"] == rtdump.report(core)["threads"]
    assert not report["dump"]["truncated"]
    assert os.listdir(tmp_path / "scratch") == []


@pytest.mark.parametrize("command", ["cat", "gzip -1 -c"])
def test_standard_input(core, command, rtdump):
    with subprocess.Popen([*command.split(), core], stdout=subprocess.PIPE) as writer:
        report = rtdump.report("-", stdin=writer.stdout)
    assert report["threads"] == rtdump.report(core)["threads"]


@pytest.mark.parametrize("packer", PACKERS[:-1])
def test_cut_stream_gives_a_partial_report(core, packer, rtdump, tmp_path):
    packed = pack(packer, core.read_bytes())
    (tmp_path / "cut").write_bytes(packed[: len(packed) * 3 // 4])
    report = rtdump.report(tmp_path / "cut")
    assert report.finding("dump.truncated")
    assert [thread["pc"] for thread in report["threads"]] == [thread["pc"] for thread in rtdump.report(core)["threads"]]


def test_temporary_directory_that_does_not_exist(core, rtdump, tmp_path):
    (tmp_path / "core.gz").write_bytes(pack("gzip", core.read_bytes()))
    result = rtdump.run(tmp_path / "core.gz", env={"TMPDIR": str(tmp_path / "absent")})
    assert result.returncode == 2
    assert "TMPDIR" in result.stderr


def test_compressed_text_is_refused_as_text(rtdump, tmp_path):
    (tmp_path / "log.gz").write_bytes(pack("gzip", b"a line of a log\n" * 100000))
    result = rtdump.run(tmp_path / "log.gz")
    assert result.returncode == 2
    assert "text file" in result.stderr
