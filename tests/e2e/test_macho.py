"""Mach-O cores. None comes from a Mac: they are rewrapped Linux dumps, or states built over real macOS libraries."""

import functools
import random
import re
import struct

import pytest

from dumpmaker import cache
from dumpmaker.cache import LATEST
from harness import macho
from harness.built_stacks import STUBS, build_thread, sample_functions
from harness.expect import check_finding, managed_names, unfold
from harness.tools import run_tool

ARCHES = ["x64", "arm64"]
BASE = 0x1_0800_0000
STACKS = 0x7000_0100_0000
# What arm64e system code leaves in the upper bits of a return address.
SIGNATURE = 0x5A3D << 48


def library(arch):
    pack = cache.package(f"Microsoft.NETCore.App.Runtime.osx-{arch}", "10.0.12")
    return pack / "runtimes" / f"osx-{arch}" / "native" / "libcoreclr.dylib"


@functools.cache
def built_threads(arch, signature=0):
    """Threads that stand at every kind of place: prologues, bodies, leaves and epilogues."""
    functions = sample_functions(library(arch), 40)
    callers = [function for function in functions if function.calls]
    stubs = [function for function in functions if function.name in STUBS]
    assert len(stubs) == len(STUBS)
    choose = random.Random(1)
    threads = []
    for number, innermost in enumerate(choose.sample(functions, 100) + stubs):
        chain = [*choose.sample(callers, 3), choose.choice(stubs), *choose.sample(callers, 2)]
        progress = choose.randrange(len(innermost.instructions) - innermost.calls)
        threads.append(build_thread(arch, BASE, STACKS + number * 0x100000, chain, innermost, progress, signature))
    return list(zip(*threads, strict=True))


def stacks_of(report):
    """By the stack's innermost addresses, since these threads have no ids."""
    return sorted([int(frame["ip"], 16) for frame in unfold(thread["frames"])] for thread in report["threads"])


def true_stacks(frames):
    return sorted([address for address, _ in stack] for stack in frames)


def names_by_symbol(dylib):
    """The linker folds equal functions, so a symbol's code may have several right names."""
    raw = [line.split() for line in run_tool("llvm-nm-19", "--defined-only", dylib).splitlines()]
    readable = run_tool("c++filt", "--no-verbose", input="\n".join(name.removeprefix("_") for _, _, name in raw))
    by_address = {}
    for (address, _, _), name in zip(raw, readable.splitlines(), strict=True):
        by_address.setdefault(address, set()).add(name)
    return {symbol: by_address[address] for address, _, symbol in raw}


def lldb_stacks(core, dylib):
    commands = [r'settings set frame-format "at ${frame.pc}\n"', f"target create {dylib} --core {core}", "bt all"]
    output = run_tool("lldb-19", "--no-lldbinit", "--batch", *(word for line in commands for word in ("-o", line)))
    threads = output.split("bt all")[-1].split("thread #")[1:]
    return sorted([int(address, 16) for address in re.findall(r"at (0x\w+)", thread)] for thread in threads)


@pytest.mark.parametrize("arch", ARCHES)
def test_frames_through_the_real_runtime_equal_those_of_lldb(arch, every_build, tmp_path):
    registers, stacks, frames = built_threads(arch)
    image, segments = macho.load(library(arch), BASE)
    core = macho.write_core(tmp_path / "core", arch, registers, [*segments, *stacks], [image])
    assert lldb_stacks(core, library(arch)) == true_stacks(frames)
    for rtdump in every_build:
        assert stacks_of(rtdump.report(core)) == true_stacks(frames)


@pytest.mark.parametrize("arch", ARCHES)
def test_kernel_core_names_its_frames_from_its_own_memory(arch, rtdump, tmp_path):
    registers, stacks, frames = built_threads(arch, SIGNATURE if arch == "arm64" else 0)
    _, segments = macho.load(library(arch), BASE)
    core = macho.write_core(tmp_path / "core.51410", arch, registers, [*segments, *stacks])
    report = rtdump.report(core, "--no-files")
    assert (report["dump"]["producer"], report["dump"]["pid"], report["dump"]["arch"]) == ("kernel", 51410, arch)
    assert stacks_of(report) == true_stacks(frames)

    found = [frame for thread in report["threads"] for frame in thread["frames"]]
    functions = dict(frame for stack in frames for frame in stack)
    names = names_by_symbol(library(arch))
    for frame in found:
        assert frame["name"] in names[functions[int(frame["ip"], 16)]]
    assert {frame["module"] for frame in found} == {"libcoreclr.dylib"}


@pytest.mark.parametrize("arch", ARCHES)
def test_core_of_stacks_alone_takes_code_from_a_fat_file_of_the_right_uuid(arch, rtdump, tmp_path):
    registers, stacks, frames = built_threads(arch)
    image, _ = macho.load(library(arch), BASE)
    image.path = str(tmp_path / "libcoreclr.dylib")
    macho.fat_file(tmp_path / "libcoreclr.dylib", {other: library(other).read_bytes() for other in ARCHES})
    core = macho.write_core(tmp_path / "core", arch, registers, stacks, [image])
    assert stacks_of(rtdump.report(core)) == true_stacks(frames)

    image.uuid = bytes(range(16))
    report = rtdump.report(macho.write_core(tmp_path / "core", arch, registers, stacks, [image]))
    assert report.findings("dump.wrong-file")
    assert {frame["name"] for thread in report["threads"] for frame in thread["frames"]} == {None}


def test_elf_core_of_a_macos_process(rtdump, tmp_path):
    registers, stacks, frames = built_threads("x64")
    image, segments = macho.load(library("x64"), BASE)
    core = macho.write_elf_core(tmp_path / "core", registers, [*segments, *stacks], image)
    assert stacks_of(rtdump.report(core, "--no-files")) == true_stacks(frames)


def test_fat_dsym_gives_names_and_lines(rtdump, tmp_path):
    # The DWARF is that of an ELF library whose one function lies where the image's second does.
    (tmp_path / "hidden.c").write_text("\n\nint hidden(void) { return 1; }\n")
    run_tool("cc", "-gdwarf-4", "-shared", "-nostdlib", "-Wl,-Ttext=0x1100", "hidden.c", "-o", "elf", cwd=tmp_path)
    parts = ["info", "abbrev", "line", "str"]
    run_tool("objcopy", *(f"--dump-section=.debug_{part}={part}" for part in parts), "elf", cwd=tmp_path)
    sections = {f"__debug_{part}".encode(): (tmp_path / part).read_bytes() for part in parts}
    bundle = tmp_path / "symbols" / "libapp.dylib.dSYM" / "Contents" / "Resources" / "DWARF"
    bundle.mkdir(parents=True)
    slices = {arch: macho.symbol_file(arch, macho.SMALL_UUID, {"hidden": 0x1100}, sections) for arch in ARCHES}
    macho.fat_file(bundle / "libapp.dylib", slices)

    image = macho.small_image("arm64", BASE, "/app/libapp.dylib", ["first", "<redacted>"])
    core = macho.write_core(tmp_path / "core", "arm64", [{"pc": BASE + 0x1104}], [image])
    assert rtdump.report(core)["threads"][0]["frames"][0]["name"] is None
    report = rtdump.report(core, "--search", tmp_path / "symbols")
    frame = report["threads"][0]["frames"][0]
    assert (frame["name"], frame["file"], frame["line"]) == ("hidden", str(tmp_path / "hidden.c"), 3)
    assert not report.findings("dump.wrong-file")


def test_images_come_from_the_list_of_dyld(rtdump, tmp_path):
    dyld = macho.small_image(
        "x64", 0x1000_0000, "/usr/lib/dyld", ["start"], macho.DYLINKER, [(b"__all_image_info", 0x2000, 200)]
    )
    plugin = macho.small_image("x64", BASE, "@rpath/unused-name", ["first", "second"])
    infos, array, path = (dyld.address + offset for offset in (0x2000, 0x2200, 0x2300))
    struct.pack_into("<IIQ16xQ64xQ", dyld.data, 0x2000, 17, 1, array, dyld.address, infos)
    struct.pack_into("<QQ", dyld.data, 0x2200, BASE, path)
    struct.pack_into("64s", dyld.data, 0x2300, "/Users/zoë/my app/libplugin.dylib".encode())
    core = macho.write_core(tmp_path / "core", "x64", [{"pc": BASE + 0x1108}], [dyld, plugin])
    frame = rtdump.report(core)["threads"][0]["frames"][0]
    assert (frame["module"], frame["name"]) == ("libplugin.dylib", "second")


def test_images_are_found_while_dyld_edits_its_list(rtdump, tmp_path):
    dyld = macho.small_image(
        "x64", 0x1000_0000, "/usr/lib/dyld", ["start"], macho.DYLINKER, [(b"__all_image_info", 0x2000, 200)]
    )
    plugin = macho.small_image("x64", BASE, "/app/libplugin.dylib", ["first", "second"])
    struct.pack_into("<IIQ16xQ64xQ", dyld.data, 0x2000, 17, 1, 0, dyld.address, dyld.address + 0x2000)
    core = macho.write_core(tmp_path / "core", "x64", [{"pc": BASE + 0x1108}], [dyld, plugin])
    frame = rtdump.report(core)["threads"][0]["frames"][0]
    assert (frame["module"], frame["name"]) == ("libplugin.dylib", "second")


def thread_in_a_fault_handler(arch, module):
    """Its registers, and the segments of its images and its stack."""
    platform = macho.small_image(arch, BASE, "/usr/lib/system/libsystem_platform.dylib", ["_sigtramp"])
    program = macho.small_image(arch, BASE + 0x10000, module, ["handler", "faulty"])
    stack = macho.Segment(STACKS, bytearray(0x4000))
    sp, fp = ("rsp", "rbp") if arch == "x64" else ("sp", "x29")
    # xnu puts the machine context below the siginfo and the ucontext on x64, and above them on arm64.
    siginfo, context = (0x600, 0x200) if arch == "x64" else (0x200, 0x2A0)
    struct.pack_into("<QQ", stack.data, 0x100, STACKS + 0x180, BASE + 0x1020)
    struct.pack_into("<III12xQ", stack.data, siginfo, 11, 0, 1, 0x1234)
    struct.pack_into("<QQ", stack.data, siginfo + 104 + 40, 816, STACKS + context)
    state = macho.thread_state(arch, {"pc": program.address + 0x1110, sp: STACKS + 0x2000})
    stack.data[context + 16 : context + 16 + len(state)] = state
    return {"pc": program.address + 0x1010, sp: STACKS + 0xC0, fp: STACKS + 0x100}, [platform, program, stack]


@pytest.mark.parametrize("arch", ARCHES)
def test_sigtramp_leads_to_the_fault(arch, rtdump, tmp_path):
    thread, segments = thread_in_a_fault_handler(arch, "libprogram.dylib")
    report = rtdump.report(macho.write_core(tmp_path / "core", arch, [thread], segments))
    assert report["threads"][0]["frames"][-1]["name"] == "faulty"
    assert (report["crash"]["signal"], report["crash"]["fault_address"]) == ("SIGSEGV", "0x1234")


@pytest.mark.parametrize("arch", ARCHES)
def test_createdump_blames_the_handler_that_waits_for_it(arch, rtdump, tmp_path):
    thread, segments = thread_in_a_fault_handler(arch, "libcoreclr.dylib")
    thread_info = struct.pack("<16sIIIxxxxQ", b"THREADINFO", 51410, 1, 77, 0)
    segments.append(macho.Segment(0x7FFFFFFF00000000, thread_info))
    assert rtdump.report(macho.write_core(tmp_path / "core", arch, [thread], segments))["crash"] is None

    wait4 = bytes.fromhex("b8070000024989ca0f05" if arch == "x64" else "f00080d2011000d4")
    segments[1].data[0x1010 - len(wait4) : 0x1010] = wait4
    crash = rtdump.report(macho.write_core(tmp_path / "core", arch, [{**thread, "x16": 7}], segments))["crash"]
    assert (crash["os_id"], crash["signal"]) == (77, "SIGSEGV")


@pytest.mark.parametrize("arch", ARCHES)
def test_kernel_core_blames_the_thread_that_aborts_or_faulted(arch, rtdump, tmp_path):
    libc = macho.small_image(arch, BASE, "/usr/lib/system/libsystem_c.dylib", ["strlen", "abort"])
    paging, faulting, aborting = (
        {"pc": BASE + 0x1008, "fault": BASE},
        {"pc": BASE + 0x1010, "fault": 0x1234},
        {"pc": BASE + 0x1110},
    )
    cases = [([paging], "an unknown signal"), ([paging, faulting], "SIGSEGV"), ([faulting, aborting], "SIGABRT")]
    for threads, expected in cases:
        report = rtdump.report(macho.write_core(tmp_path / "core", arch, threads, [libc]))
        assert report["crash"]["signal"] == report.errors[0]["evidence"]["signal"] == expected


def x64_trap(number, error=0, address=0):
    return struct.pack("<HHIQ", number, 1, error, address)


def arm64_trap(syndrome, address=0):
    return struct.pack("<QII", address, syndrome, 0)


@pytest.mark.parametrize(
    "arch, trap, signal",
    [
        ("x64", x64_trap(0), "SIGFPE"),
        ("x64", x64_trap(3), "SIGTRAP"),
        ("x64", x64_trap(6), "SIGILL"),
        ("x64", x64_trap(13), "SIGSEGV"),
        ("x64", x64_trap(14, 7, BASE + 0x1000), "SIGBUS"),  # a write to code
        ("arm64", arm64_trap(0xF200F000), "SIGTRAP"),
        ("arm64", arm64_trap(0x02000000), "SIGILL"),
        ("arm64", arm64_trap(0x9200004F, BASE + 0x1000), "SIGBUS"),
    ],
)
def test_kernel_core_names_the_signal_of_a_trap(arch, trap, signal, rtdump, tmp_path):
    program = macho.small_image(arch, BASE, "/app/libprogram.dylib", ["waits", "traps"])
    system_call = x64_trap(133) if arch == "x64" else arm64_trap(0x56000080)
    threads = [{"pc": BASE + 0x1008, "trap": system_call}, {"pc": BASE + 0x1108, "trap": trap}]
    report = rtdump.report(macho.write_core(tmp_path / "core", arch, threads, [program]))
    assert report["signature"] == f"crash.signal | {signal} | traps"


@pytest.mark.parametrize("scenario", ["deadlock-mutexes", "deadlock-static-constructor"])
def test_rewrapped_core_keeps_its_native_deadlock(dumps, scenario, rtdump, tmp_path):
    dump = dumps.get("8.0.34", scenario, "heap")
    report = rtdump.report(macho.rewrap(dump.core, tmp_path / "core"), "--search", cache.CACHE / "runtimes" / "8.0.34")
    assert [finding["id"] for finding in report.errors] == [finding["id"] for finding in dump.answers["findings"]]


@pytest.mark.parametrize("version", LATEST)
@pytest.mark.parametrize("scenario", ["chunk-other-type", "orphan-running", "precode-wrong-target"])
def test_rewrapped_core_gives_the_findings_and_stacks_of_its_original(dumps, version, scenario, every_build, tmp_path):
    dump = dumps.get(version, scenario, "full")
    core = macho.rewrap(dump.core, tmp_path / "core")
    for rtdump in every_build:
        original, rewrapped = rtdump.report(dump.core), rtdump.report(core)
        assert rewrapped["dump"]["format"] == "macho"
        assert [finding["id"] for finding in rewrapped.errors] == [finding["id"] for finding in original.errors]
        assert rewrapped["signature"] == original["signature"]
        for expected in dump.answers["findings"]:
            check_finding(rewrapped, expected)
        assert sorted(map(managed_names, rewrapped["threads"])) == sorted(map(managed_names, original["threads"]))
        for witness in dump.answers["threads"]:
            assert managed_names(rewrapped.thread(witness["os_id"])) == managed_names(original.thread(witness["os_id"]))
    core.unlink()
