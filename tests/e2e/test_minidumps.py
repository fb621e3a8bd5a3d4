"""Other projects' minidumps, written by real Windows and by Breakpad, against what lldb says of them."""

import csv
import os
import subprocess
from pathlib import Path

import pytest

# expected.tsv refuses it, as rtdump once did; its other columns are lldb's all the same.
LINUX = "rust-linux-mini.dmp.zst"
# A 32-bit process in a 64-bit dump: lldb gives the 32-bit registers, and rtdump the real ones.
WOW64 = "kdlib-wow64-full.dmp.zst"


@pytest.fixture(scope="module")
def folder():
    path = os.environ.get("RTDUMP_MINIDUMPS")
    if not path or not Path(path).is_dir():
        pytest.skip("RTDUMP_MINIDUMPS names no folder of public minidumps")
    return Path(path).resolve()


def rows(folder, expect):
    with (folder / "expected.tsv").open() as table:
        everything = csv.DictReader(table, delimiter="\t")
        found = [row for row in everything if ("read" if row["file"] == LINUX else row["expect"]) == expect]
    assert found
    return found


def test_threads_and_exceptions(folder, rtdump):
    for row in rows(folder, "read"):
        report = rtdump.report(folder / row["file"], "--no-files")
        assert [str(thread["os_id"]) for thread in report["threads"]] == row["os_ids"].split(), row["file"]
        if row["file"] != WOW64:
            assert [thread["pc"] for thread in report["threads"]] == row["pcs"].split(), row["file"]
        assert report["dump"]["system"] == ("linux" if row["file"] == LINUX else "win")
        crash = report["crash"]
        if row["exception"] == "-":
            assert (crash, report.errors) == (None, [])
        elif row["file"] == LINUX:
            assert (crash["signal"], crash["os_id"]) == ("SIGSEGV", int(row["os_ids"]))
        else:
            assert f"{crash['exception_code']} on {crash['os_id']}" == row["exception"]
            assert report.errors[0]["threads"] == [crash["os_id"]]


def test_a_32_bit_dump_is_refused_by_name(folder, rtdump):
    for row in rows(folder, "refuse"):
        result = rtdump.run(folder / row["file"])
        assert result.returncode == 2 and "32-bit x86" in result.stderr


def test_a_fail_fast_is_named_by_its_code(folder, rtdump):
    assert "FAST_FAIL_FATAL_APP_EXIT" in rtdump.run(folder / "breakpad-fastfail.dmp.zst").stdout


def test_the_real_ntdll_is_unwound_to_each_threads_start(folder, rtdump):
    idle = rtdump.report(folder / WOW64, "--no-files")["threads"][1:]
    assert idle
    for thread in idle:
        frames = thread["frames"]
        assert {frame["trust"] for frame in frames[1:]} == {"unwind-info"}
        assert frames[-1]["name"] == "LdrInitializeThunk"


def test_a_cut_file_is_read_or_refused(folder, rtdump, tmp_path):
    whole = subprocess.run(["zstd", "-dc", folder / "electron.dmp.zst"], capture_output=True, check=True).stdout
    for size, status in [(20, 2), (150, 2), (len(whole) // 2, 1)]:
        (tmp_path / "cut").write_bytes(whole[:size])
        result = rtdump.run(tmp_path / "cut")
        assert result.returncode == status
        assert "is cut" in result.stderr or "dump.truncated" in result.stdout
