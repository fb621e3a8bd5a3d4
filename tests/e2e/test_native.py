"""Native stacks, symbols and lines, and how the files behind them are found."""

import os
import re
import shutil

import pytest

from dumpmaker.cache import LATEST
from harness.expect import native_names
from harness.native_program import build, crash, line_of
from harness.tools import run_tool

# The report starts a crashed stack at the fault, which lies beyond abort, the handler and the signal frame.
CRASHED = ["inner", "outer", "main"]
WAITING = ["wait_forever", "waiter"]


def own_frames(report):
    stacks = ([name for name in native_names(thread) if name in CRASHED + WAITING] for thread in report["threads"])
    return sorted(stacks)


def check_stacks(report):
    assert own_frames(report) == [CRASHED, WAITING]


def check_lines(report):
    frames = {frame["name"]: frame for thread in report["threads"] for frame in thread["frames"]}
    assert (frames["inner"]["line"], frames["outer"]["line"]) == (line_of("the fault"), line_of("the call"))
    assert frames["inner"]["file"].endswith("crasher.c")


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("cc", "-g"),
        ("cc", "-gdwarf-4 -no-pie"),
        ("cc", "-g -gz -static"),
        ("cc", "-g -fno-asynchronous-unwind-tables"),
        ("musl-gcc", "-g"),
        ("musl-gcc", "-g -static -fno-omit-frame-pointer"),
    ],
)
def test_stacks_cross_the_c_library_and_a_signal_frame(compiler, flags, rtdump, tmp_path):
    program = build(tmp_path / "program", *flags.split(), compiler=compiler)
    report = rtdump.report(crash(program, tmp_path / "run"))
    check_stacks(report)
    check_lines(report)
    assert native_names(report.thread(report["crash"]["os_id"]))[0] == "inner"


@pytest.mark.parametrize("version", ["4", "5"])
def test_lines_without_an_address_index(version, rtdump, tmp_path):
    program = build(tmp_path / "program", f"-gdwarf-{version}", "-ffunction-sections")
    run_tool("objcopy", "--remove-section=.debug_aranges", program)
    check_lines(rtdump.report(crash(program, tmp_path / "run")))


@pytest.mark.parametrize("place", ["program.dbg", ".debug/linked", "store/ab/cdef.debug"])
def test_separate_symbol_file(place, rtdump, tmp_path):
    program = build(tmp_path / "program", "-g")
    symbols = tmp_path / place
    symbols.parent.mkdir(parents=True, exist_ok=True)
    run_tool("objcopy", "--only-keep-debug", "--compress-debug-sections=zstd", program, symbols)
    run_tool("objcopy", "--strip-all", f"--add-gnu-debuglink={symbols}", program)
    core = crash(program, tmp_path / "run")
    options = ["--search", tmp_path / "store"] if "store" in place else []
    report = rtdump.report(core, *options)
    check_stacks(report)
    check_lines(report)

    build(symbols, "-g", "-O0")
    assert own_frames(rtdump.report(core, *options)) == [[], []]


def test_wrong_build_is_refused_and_a_renamed_file_is_found(rtdump, tmp_path):
    program = build(tmp_path / "program")
    core = crash(program, tmp_path / "run")
    store = tmp_path / "store"
    (store / "deep").mkdir(parents=True)
    program.rename(store / "deep" / "renamed")
    (store / "deep" / "loop").symlink_to(store)
    os.mkfifo(store / "program")
    build(program, "-O0")

    report = rtdump.report(core)
    assert "program" in report.finding("dump.wrong-file")["message"]
    assert own_frames(report) == [[], []]
    report = rtdump.report(core, "--search", store)
    check_stacks(report)
    assert not report.findings("dump.wrong-file", "dump.missing-file")


def test_wrong_build_without_a_build_id_is_refused(rtdump, tmp_path):
    program = build(tmp_path / "program", "-Wl,--build-id=none")
    core = crash(program, tmp_path / "run")
    check_stacks(rtdump.report(core))
    build(program, "-Wl,--build-id=none", "-O0")
    assert own_frames(rtdump.report(core)) == [[], []]


def test_file_that_is_mapped_twice_under_an_odd_path(rtdump, tmp_path):
    program = build(tmp_path / "two words" / "größe (1)")
    report = rtdump.report(crash(program, tmp_path / "run", "map-twice"))
    check_stacks(report)
    assert "größe (1)" in {frame["module"] for frame in report["threads"][0]["frames"]}


def test_deleted_file_is_found_beside_the_dump(rtdump, tmp_path):
    program = build(tmp_path / "program")
    shutil.copy(program, tmp_path / "copy")
    core = crash(program, tmp_path / "run", "delete")
    assert rtdump.report(core).findings("dump.missing-file")
    shutil.move(tmp_path / "copy", core.parent / "program")
    check_stacks(rtdump.report(core))


def test_core_without_a_list_of_files_uses_the_loaders(rtdump, tmp_path):
    core = crash(build(tmp_path / "program"), tmp_path / "run")
    expected = rtdump.report(core)["threads"]
    core.write_bytes(core.read_bytes().replace(b"ELIFCORE", b"ENONCORE", 1))
    report = rtdump.report(core)
    check_stacks(report)
    assert list(map(native_names, report["threads"])) == list(map(native_names, expected))


@pytest.mark.parametrize("version", LATEST)
@pytest.mark.parametrize("producer, options", [("kernel", []), ("heap", ["--no-files"])])
def test_native_threads_equal_those_of_eu_stack(dumps, version, producer, options, rtdump):
    dump = dumps.together(version, "idle", ["heap", "kernel"])[producer]
    output = run_tool("eu-stack", "-q", "--core", dump.core, check=False)
    expected = {
        int(os_id): [hex(int(address, 16)) for address in re.findall(r"0x\w+", frames)]
        for os_id, frames in re.findall(r"TID (\d+):\n((?:#.*\n)+)", output)
    }
    threads = [thread for thread in rtdump.report(dump.core, *options)["threads"] if thread["managed_id"] is None]
    assert len(threads) >= 3
    for thread in threads:
        assert [frame["ip"] for frame in thread["frames"]] == expected[thread["os_id"]]
