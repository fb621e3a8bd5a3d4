"""Minidumps of the real win-x64 runtimes, which run under Wine. Microsoft's writer takes them.

Most are full dumps, which take a second. One of another type takes ten or more, since its writer runs the DAC.
"""

import math
import mmap
import os
import re
import shutil
import struct

import pytest

from dumpmaker import cache, windows
from dumpmaker.errors import FixtureError
from harness import clrmd_on_wine
from harness.expect import check_finding, check_findings, check_report, check_threads, managed_frames, native_names
from harness.helix import serve_files
from harness.program import summary
from harness.triage import triage

EIGHT, NINE, TEN, ELEVEN = windows.LATEST
SMALL_TYPES = ["heap", "mini", "triage"]


def leading_finding(rtdump, dump):
    report = rtdump.report(dump.core)
    check_report(report, dump)
    assert report["findings"][0]["id"] in dump.answers["findings"][0]["id"].split("|")
    assert (report["dump"]["system"], report["dump"]["format"]) == ("win", "minidump")
    return report


@pytest.mark.parametrize("version", [EIGHT, NINE, TEN])
@pytest.mark.parametrize("scenario", ["chunk-text", "orphan", "precode-wrong-target", "deadlock-two-locks"])
def test_damage_and_lock_cycles(dumps, version, scenario, rtdump):
    leading_finding(rtdump, dumps.get(version, scenario, "full"))


@pytest.mark.parametrize("version", [NINE, TEN])
def test_thread_store_deadlock(dumps, version, rtdump):
    """.NET 8 lets the suspender pass, on Linux too."""
    leading_finding(rtdump, dumps.get(version, "deadlock-profiler", "full"))


@pytest.mark.parametrize("version", [EIGHT, NINE, TEN])
@pytest.mark.parametrize(
    "scenario, producer",
    [
        ("unhandled-null", "full"),
        ("fail-fast", "full"),
        ("access-violation", "full"),
        ("native-fault", "full"),
        ("stack-overflow-worker", "debugger-full"),
    ],
)
def test_deaths(dumps, version, scenario, producer, rtdump, tmp_path):
    """createdump writes no exception stream, and nothing here comes from the console log."""
    dump = dumps.get(version, scenario, producer)
    report = rtdump.report(dump.without_log(tmp_path))
    check_report(report, dump)
    assert report["crash"]["os_id"] == dump.answers["crash"]["os_id"]
    evidence = report.errors[0]["evidence"]
    if scenario == "unhandled-null":
        assert evidence["type"] == dump.thread("crasher")["exception"]["type"]
    elif scenario == "fail-fast":
        assert evidence["message"] == dump.answers["facts"]["message"]
    elif scenario == "stack-overflow-worker":
        assert evidence["cycle"] == dump.answers["facts"]["cycle"]
    else:
        assert report["crash"]["exception"] == "EXCEPTION_ACCESS_VIOLATION"
        assert evidence["fault_address"] == (dump.answers["crash"]["fault_address"] or "0x1f2e9d8c0b00")


@pytest.mark.parametrize("version", [EIGHT, TEN])
def test_a_null_reference_in_the_exception_stream_is_an_unhandled_exception(dumps, version, rtdump, tmp_path):
    dump = dumps.get(version, "unhandled-null", "debugger-full")
    report = rtdump.report(dump.without_log(tmp_path))
    assert report["crash"]["exception_code"] == "0xc0000005"
    assert [finding["evidence"]["type"] for finding in report.errors] == ["System.NullReferenceException"]


def test_an_export_names_only_its_own_function(dumps, rtdump):
    """store_through is static, and follows an export."""
    dump = dumps.get(TEN, "native-fault", "full")
    thread = rtdump.report(dump.core).thread(dump.answers["crash"]["os_id"])
    names = [frame["name"] for frame in thread["frames"] if frame["module"] == "libfixture.dll"]
    assert names == [None, "fixture_fault"]


def dump_that_clrmd_reads(dumps, version):
    """A thread can be frozen inside an allocation, and ClrMD gives up at an object that has no type yet."""
    for dump in dumps.attempts(version, "stacks", "full-high"):
        try:
            return dump, *clrmd_on_wine.read(version, dump.core)
        except FixtureError as error:
            if "could not determine type" not in str(error):
                raise
    pytest.fail("ClrMD read none of the heaps")


@pytest.mark.parametrize("version", windows.LATEST)
def test_threads_frames_and_heap_equal_those_of_clrmd(dumps, version, every_build):
    """Here the runtime, its Threads and its code lie above 4 GiB, as on Windows; elsewhere Wine puts them below."""
    dump, account = dump_that_clrmd_reads(dumps, version)
    assert len(account.threads) > 20
    addresses = [*(thread[2] for thread in account.threads), *account.types]
    addresses += [ip for stack in account.stacks.values() for ip, _ in stack]
    assert sum(int(address, 16) >= 1 << 32 for address in addresses) > 0.9 * len(addresses)
    for rtdump in every_build:
        report = rtdump.report(dump.core, "--no-files")
        check_report(report, dump)
        managed = [thread for thread in report["threads"] if thread["address"] and thread["os_id"]]
        assert {(thread["os_id"], thread["managed_id"], thread["address"]) for thread in managed} == account.threads
        stacks = {t["os_id"]: [(frame["ip"], frame["name"]) for frame in managed_frames(t)] for t in managed}
        assert stacks == account.stacks
        listing = rtdump.run("sos", dump.core, "-c", "dumpheap -stat").stdout.replace(",", "")
        rows = re.findall(r"^ *([0-9a-f]+) +(\d+) +(\d+) ", listing, re.MULTILINE)
        assert {hex(int(table, 16)): (int(count), int(size)) for table, count, size in rows} == account.types


@pytest.fixture
def small(dumps):
    return dumps.together(NINE, "deadlock-two-locks", SMALL_TYPES)


def files_of(version):
    folders = [windows.application(version), windows.runtime(version).framework, windows.system_folder()]
    return [word for folder in folders for word in ("--search", folder)]


@pytest.mark.parametrize("kind", SMALL_TYPES)
def test_smaller_dumps_give_stacks_with_their_files(small, kind, rtdump):
    report = rtdump.report(small[kind].core, *files_of(NINE))
    check_threads(report, small[kind])
    assert not report.findings("dump.missing-file", "dump.wrong-file")
    assert {finding["id"] for finding in report.errors} <= {"deadlock.monitor"}
    assert native_names(report.thread(small[kind].thread("bystander")["os_id"]))[-1] == "RtlUserThreadStart"
    heap = next(check for check in report["checks"] if check["id"] == "heap")
    assert heap["status"] == ("ran" if kind == "heap" else "skipped")
    if kind == "heap":
        check_findings(report, small[kind])


@pytest.mark.parametrize("kind", SMALL_TYPES)
def test_smaller_dumps_name_the_files_that_they_lack(small, kind, rtdump):
    report = rtdump.report(small[kind].core, "--no-files")
    files = report.finding("dump.missing-file")["evidence"]["files"]
    identities = {file["path"].rpartition("\\")[2]: file["identity"] for file in files}
    assert {"ntdll.dll", "coreclr.dll", "Fixture.dll"} <= identities.keys() and all(identities.values())
    frames = managed_frames(report.thread(small[kind].thread("bystander")["os_id"]))
    assert sum(frame["module"] == "Fixture.dll" for frame in frames) >= 2


def test_an_image_of_another_build_is_not_used(small, rtdump, tmp_path):
    os.link(windows.runtime(TEN).framework / "coreclr.dll", tmp_path / "CORECLR.DLL")
    report = rtdump.report(small["triage"].core, "--search", tmp_path)
    assert report.finding("dump.wrong-file")["evidence"]["found_path"] == str(tmp_path / "CORECLR.DLL")


@pytest.mark.parametrize("version", [NINE, TEN, ELEVEN])
def test_layouts_agree_with_the_descriptors(version, rtdump):
    lines = rtdump.run("layout", windows.runtime(version).framework / "coreclr.dll").stdout.splitlines()
    major = version.partition(".")[0]
    assert lines[1:] == ["format 1", f"inherit {major}-win-x64", f"runtime {major}"]


@pytest.mark.parametrize("scenario", ["unhandled-null", "fail-fast", "access-violation", "deadlock-two-locks"])
def test_a_failure_has_one_bucket_on_both_systems(dumps, scenario, rtdump):
    pair = [dumps.get(TEN, scenario, "full").core, dumps.get(cache.LATEST[-1], scenario).core]
    (bucket,) = triage(rtdump, *pair)["buckets"]
    assert len(bucket["dumps"]) == 2 and bucket["signature"] != "no-finding"


@pytest.mark.parametrize("version", [EIGHT, TEN])
@pytest.mark.parametrize("scenario", ["deadlock-mutex-and-monitor", "deadlock-static-constructor"])
def test_cycles_through_critical_sections(dumps, version, scenario, rtdump):
    leading_finding(rtdump, dumps.get(version, scenario, "full"))


def test_an_srw_lock_has_waiters_and_no_owner(dumps, rtdump):
    dump = dumps.get(TEN, "windows-srw-lock", "full")
    report = rtdump.report(dump.core)
    check_report(report, dump)
    wait = report.thread(dump.thread("waiter")["os_id"])["waits_for"]
    assert (wait["kind"], wait["address"], wait["owner"]) == ("native-rwlock", dump.answers["facts"]["lock"], None)


def test_an_uncaught_cpp_exception_has_its_type_and_text(dumps, rtdump):
    dump = dumps.get(TEN, "windows-cpp-exception", "debugger-full")
    report = rtdump.report(dump.core)
    check_finding(report, dump.answers["findings"][0])
    assert [finding["id"] for finding in report.errors] == ["crash.cpp-exception", "crash.signal"]


def test_a_fail_fast_for_a_cookie_names_the_overrun_method(dumps, rtdump):
    report = rtdump.report(dumps.get(TEN, "smash-stackalloc", "debugger-full").core)
    assert report["signature"] == "crash.stack-smashed | Fixtures.NativeDeaths.Format(Int32)"
    assert "FAST_FAIL_STACK_COOKIE_CHECK_FAILURE" in report.finding("crash.signal")["message"]


def pdb_key(pdb):
    summary = cache.run_tool("llvm-pdbutil-19", "dump", "--summary", pdb)
    guid, age = (re.search(pattern, summary)[1] for pattern in (r"GUID: \{(.*)\}", r"Age: (\d+)"))
    return f"/{pdb.name}/{guid.replace('-', '').lower()}{int(age):x}/{pdb.name}"


def test_a_pdb_names_public_functions_and_no_others(dumps, rtdump, private_cache):
    """The innermost function is static, so the nearest public symbol would be a wrong name."""
    dump, pdb = dumps.get(TEN, "windows-library-fault", "full"), windows.native_programs() / "ledger.pdb"

    def names(*options):
        thread = rtdump.report(dump.core, *options).thread(dump.answers["crash"]["os_id"])
        return [frame["name"] for frame in thread["frames"] if frame["module"] == "ledger.dll"]

    assert names() == [None, None, "ledger_open_page"]
    assert names("--search", pdb.parent) == [None, "books::Page::Page", "ledger_open_page"]
    with serve_files({pdb_key(pdb): pdb}) as server:
        assert names("--symbol-server", server.url) == [None, "books::Page::Page", "ledger_open_page"]


def test_a_symbol_server_supplies_an_image(small, rtdump, private_cache):
    library = windows.system_folder() / "ntdll.dll"
    header = cache.run_tool("x86_64-w64-mingw32-objdump", "-p", library)
    contents = library.read_bytes()
    (stamp,) = struct.unpack_from("<I", contents, struct.unpack_from("<I", contents, 60)[0] + 8)
    size = int(re.search(r"SizeOfImage\s+(\w+)", header)[1], 16)
    with serve_files({f"/ntdll.dll/{stamp:08X}{size:x}/ntdll.dll": library}) as server:
        report = rtdump.report(small["mini"].core, "--symbol-server", server.url)
    assert all(native_names(thread)[0].startswith("Nt") for thread in report["threads"])


SHELLS = {
    "cmd": lambda text: text.encode("cp1252"),
    "powershell-5": lambda text: f"Fixture.exe : {text}At line:1 char:1\r\n+ .\\Fixture.exe\r\n".encode("utf-16"),
    "utf-8-with-mark": lambda text: text.encode("utf-8-sig"),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_a_log_as_a_shell_saves_it_shares_its_dumps_signature(dumps, shell, rtdump, tmp_path):
    dump = dumps.get(TEN, "unhandled-null", "debugger-full")
    text = dump.log.read_bytes().decode().replace("/src/fixtures/app/Scenarios/", "C:\\src\\rätt\\")
    text = text[text.index("Unhandled exception.") :]
    assert "\r\n" in text
    (tmp_path / "console.log").write_bytes(SHELLS[shell](text))
    (bucket,) = triage(rtdump, tmp_path / "console.log")["buckets"]
    assert "NullReferenceException" in bucket["signature"]
    assert rtdump.report(dump.core)["signature"].startswith(bucket["signature"])


@pytest.mark.parametrize(
    "ending, fatal",
    [("App Exit Code: -532462766", True), ("exited with code 0xE0434352.", True), ("Exit Code: 0", False)],
)
def test_an_exit_code_tells_which_words_were_fatal(ending, fatal, rtdump, tmp_path):
    first, second = (
        f"Unhandled exception. {name}: no\r\n   at Shop.Pay()\r\n" for name in ("Shop.First", "Shop.Second")
    )
    (tmp_path / "console.log").write_bytes(f"{first}{ending}\r\n{second}exit code -532462766\r\n".encode())
    signatures = [bucket["signature"] for bucket in triage(rtdump, tmp_path / "console.log")["buckets"]]
    assert any("Shop.First" in signature for signature in signatures) == fatal


@pytest.mark.parametrize("scenario, is_busy", [("spinning", True), ("deadlock-two-locks", False)])
def test_heap_of_a_running_process_may_be_torn(dumps, scenario, is_busy, rtdump, tmp_path):
    """The damage is planted: text over the MethodTable pointer of each string that holds the scenario's name."""
    string = struct.pack("<I", len(scenario)) + scenario.encode("utf-16-le") + b"\0\0"
    core = shutil.copy(dumps.get(NINE, scenario, "full").core, tmp_path)
    with open(core, "r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
        for start in [found.start() for found in re.finditer(re.escape(string), memory)]:
            memory[start - 8 : start] = b"overrun!"
    report = rtdump.report(core)
    os.unlink(core)
    [heap] = [check for check in report["checks"] if check["id"] == "heap"]
    assert ("Wine" in (heap.get("reason") or "")) == is_busy
    assert any(finding["id"].startswith("object.") for finding in report["findings"]) != is_busy


# Under Wine the runtime itself fails when it frees dynamic methods, and .NET 8 on some nested throws.
BUSY = ["churn-gc", "churn-locks", "churn-tiering", "churn-gc-server-background", "churn-types", "churn-threads"]
DUMPS_OF_A_PROCESS = 3


def busy_processes():
    for number in range(math.ceil(int(os.environ.get("RTDUMP_SOUND_MINIDUMPS", "9")) / DUMPS_OF_A_PROCESS)):
        turn, index = divmod(number, len(BUSY))
        version = windows.LATEST[(turn + index) % 3]
        yield pytest.param(version, BUSY[index], id=f"{BUSY[index]}-{version}-{turn}")


@pytest.mark.parametrize("version, scenario", list(busy_processes()))
def test_no_false_alarm(version, scenario, every_build, tmp_path):
    folders = {f"full-{number}": tmp_path / str(number) for number in range(DUMPS_OF_A_PROCESS)}
    try:
        windows.make_dumps(version, scenario, folders)
    except FixtureError:  # Wine's suspension of threads is not quite Windows', and a busy runtime can die or hang
        windows.make_dumps(version, scenario, folders)
    for folder in folders.values():
        for rtdump in every_build:
            report = rtdump.report(folder / "core")
            remarks = [finding for finding in report["findings"] if finding["severity"] != "note"]
            assert not remarks, summary(remarks)
            assert sum(check["status"] == "ran" and check["examined"] > 200 for check in report["checks"]) >= 2
        shutil.rmtree(folder)
