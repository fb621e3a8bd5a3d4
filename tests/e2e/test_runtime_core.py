"""The three failures on the runtime core, and layouts from DWARF. Right answers are what the program printed."""

import random
import re
import shutil
import signal
import struct
from pathlib import Path

import pytest

from harness import macho
from harness.expect import managed_names
from harness.own_cores import BUILD, execute, facts, gdb
from harness.program import ROOT
from harness.tools import run_tool

SCENARIOS = ["stray-write", "recursive-lock", "precode-race"]
VARIANTS = [("runtime-core", "elf"), ("runtime-core", "macho"), ("runtime-core-shifted", "elf")]
every_variant = pytest.mark.parametrize(("program", "container"), VARIANTS)


def fail(rtdump, folder, program, scenario, container):
    core = folder / "core"
    result = execute(BUILD / program, scenario, "-o", core, *(["--macho"] if container == "macho" else []))
    assert result.returncode == -signal.SIGABRT, result.stderr
    report = rtdump.report(core)
    assert (report["dump"]["format"], report["runtime"]["layout"]) == (container, "dwarf")
    assert all(thread["in_thread_store"] for thread in report["threads"] if thread["managed_id"])
    return report, facts(result.stdout)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_runs_clean_without_the_fault(tmp_path, scenario):
    result = execute(BUILD / "runtime-core", scenario, "--no-fault", cwd=tmp_path)
    assert (result.returncode, result.stderr, list(tmp_path.iterdir())) == (0, "", [])


@every_variant
def test_stray_write(rtdump, tmp_path, program, container):
    report, said = fail(rtdump, tmp_path, program, "stray-write", container)
    chunk, failed = report.findings("chunk.bad-method-table", "crash.assert")
    assert report.errors == [chunk, failed]
    assert [int(chunk["evidence"][key], 16) for key in ("address", "found", "expected")] == [
        *said["chunk"],
        *said["receipt"],
        *said["invoice"],
    ]
    assert (chunk["evidence"]["type"], chunk["evidence"]["pattern"]) == ("Ledger.Invoice", "other-type")
    assert failed["evidence"]["expression"] == "HasPerInstInfo()"
    assert sorted(failed["threads"]) == sorted(chunk["threads"]) == sorted(said["worker"])
    assert [managed_names(report.thread(tid)) for tid in said["worker"]] == [["Ledger.Invoice.Post()"]] * 2


@every_variant
def test_recursive_lock(rtdump, tmp_path, program, container):
    report, said = fail(rtdump, tmp_path, program, "recursive-lock", container)
    assert [finding["id"] for finding in report.errors] == ["deadlock.thread-store", "crash.signal"]
    assert report.errors[0]["threads"] == said["collector"]


@every_variant
def test_precode_race(rtdump, tmp_path, program, container):
    report, said = fail(rtdump, tmp_path, program, "precode-race", container)
    assert report.errors == [report.finding("crash.assert")]
    assert report.errors[0]["evidence"]["expression"] == "!IsPointingToPrestub()"
    reset = report.finding("precode.reset")
    assert (reset["severity"], reset["evidence"]["method"]) == ("warning", "Ledger.Invoice.Tax()")
    assert [int(reset["evidence"][key], 16) for key in ("address", "code")] == said["precode"] + said["code"]


def test_the_shifted_build_has_other_offsets():
    members = ["Thread *)0)->m_OSThreadId", "MethodTable *)0)->m_pEEClass", "MethodDesc *)0)->m_wFlags"]
    commands = [f"p (long)&((struct {member}" for member in members]
    plain, shifted = (
        [line for line in gdb("--readnow", *commands, executable=BUILD / program).splitlines() if line.startswith("$")]
        for program in ("runtime-core", "runtime-core-shifted")
    )
    assert [one != other for one, other in zip(plain, shifted, strict=True)] == [True] * len(members)


@pytest.mark.parametrize("flags", ["-gdwarf-2", "-gdwarf-4", "-gdwarf-5 -gz"])
def test_cxx_layout_from_a_separate_symbol_file(rtdump, tmp_path, flags):
    library = [f"-I{ROOT}/runtime/include", f"-L{BUILD}", "-lrtdump-crash", f"-Wl,-rpath,{BUILD},--build-id"]
    built = execute("g++", ROOT / "fixtures/crash/classes.cpp", *flags.split(), *library, "-o", tmp_path / "host")
    assert built.returncode == 0, built.stderr
    (tmp_path / "symbols").mkdir()
    hidden = tmp_path / "symbols" / "host.hidden"
    # Without a symbol table, only the DWARF can tell where the static member is.
    execute("objcopy", "--only-keep-debug", tmp_path / "host", hidden)
    execute("objcopy", "--strip-all", "--keep-section=.debug_*", hidden)
    execute("strip", tmp_path / "host")
    said = facts(execute(tmp_path / "host", cwd=tmp_path).stdout)
    assert rtdump.report(tmp_path / "core")["runtime"] is None

    shutil.move(hidden, hidden.with_suffix(".dbg"))
    report = rtdump.report(tmp_path / "core", "--search", tmp_path / "symbols")
    thread = report.thread(said["pid"][0])
    assert report["runtime"]["layout"] == "dwarf"
    assert (thread["managed_id"], thread["address"], thread["in_thread_store"]) == (7, hex(said["thread"][0]), True)
    assert [finding["id"] for finding in report.errors] == ["crash.assert"]


def test_cxx_layout_from_a_dsym(rtdump, tmp_path):
    """Built data: the DWARF of an ELF program in a dSYM, and a core laid out by the offsets that gdb reads there."""
    placement = ["-nostdlib", "-static", "-Wl,--unresolved-symbols=ignore-all,-Ttext=0x10000,-Tbss=0x2000"]
    source = [ROOT / "fixtures/crash/classes.cpp", f"-I{ROOT}/runtime/include"]
    run_tool("g++", "-gdwarf-4", *source, *placement, "-o", "elf", cwd=tmp_path)
    parts = ["info", "abbrev", "str"]
    run_tool("objcopy", *(f"--dump-section=.debug_{part}={part}" for part in parts), "elf", cwd=tmp_path)
    sections = {f"__debug_{part}".encode(): (tmp_path / part).read_bytes() for part in parts}
    (tmp_path / "libcoreclr.dylib.dwarf").write_bytes(macho.symbol_file("x64", macho.SMALL_UUID, {}, sections))

    base, store, thread = 0x1_0800_0000, 0x2100, 0x2200
    in_store, in_thread = f"&((ThreadStore *){store})->", f"&(('vm::Thread' *){thread})->"
    places = ["&ThreadStore::s_pThreadStore", in_store + "m_ThreadList", in_store + "m_ThreadCount"]
    members = ["m_Link", "m_OSThreadId", "m_ThreadId", "m_CacheStackBase", "m_CacheStackLimit"]
    places += [in_thread + member for member in members]
    text = gdb("--readnow", *(f"p/d (long){place}" for place in places), executable=tmp_path / "elf")
    pointer, first, count, link, os_id, managed_id, top, bottom = map(
        int, re.findall(r"^\$\d+ = (\d+)$", text, re.MULTILINE)
    )
    image = macho.small_image("x64", base, "/app/libcoreclr.dylib", ["first"])
    words = {pointer: base + store, first: base + link, first + 8: base + first, first + 16: base + link}
    for offset, value in {**words, count: 1, os_id: 4242, managed_id: 7, top: 0x90000, bottom: 0x80000}.items():
        struct.pack_into("<Q", image.data, offset, value)
    core = macho.write_core(tmp_path / "core", "x64", [{"pc": base + 0x1000, "rsp": 0x88000}], [image])

    report = rtdump.report(core, "--search", tmp_path)
    assert report["runtime"]["layout"] == "dwarf"
    assert (report.thread(4242)["managed_id"], report.thread(4242)["address"]) == (7, hex(base + thread))


def test_damaged_dwarf_gives_an_answer(rtdump, tmp_path):
    program = Path(shutil.copy(BUILD / "runtime-core", tmp_path))
    execute(program, "stray-write", "-o", tmp_path / "core")
    sound = program.read_bytes()
    sections = re.findall(
        r"\.debug_(?:info|abbrev) +PROGBITS +\w+ (\w+) (\w+)", execute("eu-readelf", "-S", program).stdout
    )
    assert len(sections) == 2
    generator = random.Random(4)
    for start, size in sections * 10:
        damaged = bytearray(sound)
        for _ in range(20):
            damaged[int(start, 16) + generator.randrange(int(size, 16))] = generator.randrange(256)
        program.write_bytes(damaged)
        assert rtdump.report(tmp_path / "core").finding("crash.assert")["evidence"]["expression"] == "HasPerInstInfo()"
