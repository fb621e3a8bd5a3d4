"""Built-in layouts against the real libraries, and layout files."""

import sys

import pytest

from dumpmaker.deployments import pack
from harness.expect import check_report, managed_names

PLATFORMS = ["linux-x64", "linux-arm64", "osx-x64", "osx-arm64"]


def library(platform, version):
    return next(pack("Runtime", platform, version).glob("native/libcoreclr.*"))


def entries(rtdump, path):
    result = rtdump.run("layout", path)
    assert result.returncode == 0, result.stderr
    return dict(line.split()[:2] for line in result.stdout.splitlines() if not line.startswith("#"))


@pytest.mark.parametrize(
    "platform, version",
    [
        *((platform, version) for platform in PLATFORMS for version in ("9.0.23", "10.0.12", "11.0.0")),
        ("linux-musl-x64", "10.0.12"),
        ("linux-musl-x64", "11.0.0"),
    ],
)
def test_builtin_layout_agrees_with_the_descriptor(platform, version, rtdump):
    major = version.split(".")[0]
    unchanged = {"format": "1", "inherit": f"{major}-{platform}", "runtime": major}
    assert entries(rtdump, library(platform, version)) == unchanged


def test_new_release_is_written_as_differences_from_the_last(rtdump, tmp_path):
    """The real library of 10, relabelled as a later release than any that is built in."""
    relabelled = tmp_path / "libcoreclr.so"
    relabelled.write_bytes(library("linux-x64", "10.0.12").read_bytes().replace(b"@(#)Version 10.", b"@(#)Version 99."))
    layout = entries(rtdump, relabelled)
    assert (layout["runtime"], layout["Thread.m_OSThreadId"], layout["ThreadStore.m_ThreadCount"]) == (
        "99",
        "296",
        "112",
    )
    assert layout["ThreadStore.m_HoldingThread"] == "none"


def test_file_that_is_no_runtime(rtdump):
    result = rtdump.run("layout", sys.executable)
    assert (result.returncode, result.stdout) == (2, "")
    assert "no .NET runtime" in result.stderr


def test_written_layout_loads_and_is_preferred(dumps, rtdump, tmp_path):
    dump = dumps.get("8.0.34", "orphan", "kernel")
    layout = tmp_path / "own.layout"
    layout.write_text(rtdump.run("layout", library("linux-x64", "8.0.34")).stdout)
    check_report(rtdump.report(dump.core, "--layout", layout), dump)

    layout.write_text(layout.read_text() + "global.g_codeRangeMap none\n")
    assert not any(managed_names(thread) for thread in rtdump.report(dump.core, "--layout", layout)["threads"])


def test_layout_of_another_release_is_not_used(dumps, rtdump, tmp_path):
    dump = dumps.get("10.0.12", "unhandled-main")
    layout = tmp_path / "old.layout"
    layout.write_text(rtdump.run("layout", library("linux-x64", "8.0.34")).stdout)
    report = rtdump.report(dump.core, "--layout", layout)
    check_report(report, dump)
    assert report.finding("dump.wrong-file")["evidence"]["path"] == str(layout)


@pytest.mark.parametrize(
    "text, cause",
    [
        ("runtime 10\n", 'starts with "format 1"'),
        ("format 2\n", "needs a newer rtdump"),
        ("format 1\nThread.m_Mood 8\n", "line 2: unknown key Thread.m_Mood"),
        ("format 1\ninherit 2-linux-x64\n", "no built-in layout 2-linux-x64"),
        ("format 1\nshift Module 8\n", "shift needs TYPE+OFFSET"),
    ],
)
def test_bad_layout_file_is_refused_with_its_cause(text, cause, rtdump, tmp_path):
    (tmp_path / "bad.layout").write_text(text)
    result = rtdump.run("--layout", tmp_path / "bad.layout", tmp_path / "core")
    assert result.returncode == 2
    assert cause in result.stderr
