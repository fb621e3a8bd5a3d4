"""Each format of log gives its cause, however it is wrapped, and never replaces the cause that a dump shows.

The samples are written for these tests, in the formats that the programs print.
"""

import json

import pytest

from harness.deaths import RELEASES
from harness.triage import triage

DIED = "./RunTests.sh: line 171: {pid} Aborted                 (core dumped) dotnet exec xunit.console.dll"
SAMPLES = {
    "pal-block": (
        "ASSERT FAILED\n\tExpression: slot->IsLive()\n\tLocation:   /s/slots.cpp:212\n\tProcess:    {pid}",
        "crash.assert | slot->IsLive() | slots.cpp",
    ),
    "old-pal-block": (
        "ASSERT FAILED\n\tExpression: a >= b\n\tLocation:   line 88 in /s/align.h\n\tProcess:    {pid}",
        "crash.assert | a >= b | align.h",
    ),
    "compiler": (
        "ILC: /s/lower.cpp:560\nILC: Assertion failed 'x->Ok()' in 'A:B()' during 'Lowering' (IL size 15; hash 0x1a)",
        "crash.assert | x->Ok() | lower.cpp",
    ),
    "mono": ("* Assertion at /s/class.c:206, condition `slot < n' not met", "crash.assert | slot < n | class.c"),
    "native-aot": (
        "Debug Assertion Violation\n\nExpression: 'CanUnwind(a)'\n\nFile: /s/thread.cpp, Line: 66\n---------",
        "crash.assert | CanUnwind(a) | thread.cpp",
    ),
    "musl": ("Assertion failed: f(n) > 0 (rows.c: load: 12)", "crash.assert | f(n) > 0 | rows.c"),
    "glibc": ("malloc(): corrupted top size", "crash.native-heap | malloc(): corrupted top size"),
    "old-glibc": (
        "*** Error in `/agent/dotnet': free(): invalid pointer: 0x00007f0011113c10 ***",
        "crash.native-heap | free(): invalid pointer",
    ),
    "apple": (
        "dotnet({pid},0x7000) malloc: *** error for object 0x7f0011117a88: incorrect checksum for freed object",
        "crash.native-heap | incorrect checksum for freed object",
    ),
    "libstdc++": (
        "terminate called after throwing an instance of 'PAL_SEHException'",
        "crash.cpp-exception | PAL_SEHException",
    ),
    "libc++": (
        "libc++abi: terminating due to uncaught exception of type std::bad_cast: no",
        "crash.cpp-exception | std::bad_cast",
    ),
    "protector": ("*** stack smashing detected ***: terminated", "crash.stack-smashed"),
    "fatal": ("Fatal error.\nInternal CLR error. (0x80131506)", "crash.fail-fast"),
}
WRAPPERS = {
    "plain": lambda line: line,
    "msbuild": lambda line: f"/src/Compile.targets(464,5): error : {line} [/src/Shop.proj]",
    "xunit": lambda line: f"[xUnit.net 00:01:07.20]         [ERROR] {line}",
    "docker": lambda line: json.dumps({"log": line + "\n", "stream": "stderr", "time": "2026-01-02T03:04:05.1Z"}),
    "kubernetes": lambda line: f"2026-01-02T03:04:05.123456789Z stderr F {line}",
    "journal": lambda line: f"Jan 02 03:04:05 web-1 shop[812]: {line}",
    "journal-json": lambda line: json.dumps({"_PID": "812", "MESSAGE": line}),
}


def write_log(path, text, pid, wrapper="plain"):
    lines = f"{text}\n{DIED}".replace("{pid}", str(pid)).splitlines()
    path.write_text("".join(WRAPPERS[wrapper](line) + "\n" for line in lines))
    return path


@pytest.mark.parametrize("sample", SAMPLES)
def test_log_alone_gives_one_cause_in_every_wrapping(sample, rtdump, tmp_path):
    text, signature = SAMPLES[sample]
    for pid, wrapper in enumerate(WRAPPERS, 100):
        write_log(tmp_path / f"{wrapper}.log", text, pid, wrapper)
    [bucket] = triage(rtdump, tmp_path)["buckets"]
    assert bucket["count"] == len(WRAPPERS)
    assert bucket["signature"] == signature + (" | Internal CLR error. (0x80131506)" if sample == "fatal" else "")


@pytest.mark.parametrize("sample", SAMPLES)
def test_log_explains_a_bare_abort(sample, dumps, rtdump, tmp_path):
    dump = dumps.get(RELEASES[2], "native-abort")
    text, signature = SAMPLES[sample]
    log = write_log(tmp_path / "console.log", text, dump.answers["pid"], "msbuild")
    assert rtdump.report(dump.core, "--log", log)["signature"].startswith(signature)


EARLIER_CRASHES = [
    "Process terminated.\nAssertion failed.\ncount must be positive\n   at Shop.Cart.Add() in /src/Cart.cs:line 42",
    "Process terminated.\nthe disk is full\n   at Shop.Cart.Add()",
    "Stack overflow.\nRepeated 900 times:\n--------\n   at Shop.Cart.Add()\n--------",
    "Unhandled exception. System.FormatException: old\n   at Shop.Cart.Add()",
    *(SAMPLES[name][0] for name in ("mono", "glibc", "libstdc++", "fatal", "protector")),
]
ENDINGS = ["", DIED, "[createdump] Gathering state for process {pid} dotnet", "Aborted (core dumped)"]


@pytest.mark.parametrize("producer", ["heap", "kernel"])
@pytest.mark.parametrize("scenario", ["unhandled-main", "fail-fast", "native-fault", "debug-assert"])
def test_earlier_crash_under_the_same_pid_changes_nothing(scenario, producer, dumps, rtdump, tmp_path):
    dump = dumps.get(RELEASES[2], scenario, producer)
    expected = rtdump.report(dump.core, "--log", dump.log).errors
    for number, crash in enumerate(EARLIER_CRASHES):
        earlier = f"{crash}\n{ENDINGS[number % len(ENDINGS)]}\nApplication started.\n"
        log = tmp_path / "console.log"
        log.write_text(earlier.replace("{pid}", str(dump.answers["pid"])) + dump.log.read_text())
        assert rtdump.report(dump.core, "--log", log).errors == expected, crash


def test_bare_abort_takes_the_last_run_of_its_pid(dumps, rtdump, tmp_path):
    dump = dumps.get(RELEASES[2], "native-abort")
    log = write_log(tmp_path / "console.log", f"{SAMPLES['mono'][0]}\n{DIED}\nstarted", dump.answers["pid"])
    assert rtdump.report(dump.core, "--log", log)["signature"] == rtdump.report(dump.core)["signature"]


def test_words_of_a_process_that_is_not_shown_dying_count_only_when_the_log_is_named(rtdump, tmp_path):
    (tmp_path / "passed.log").write_text("Unhandled exception. System.Exception: expected\n   at Child.Main()\nok\n")
    write_log(tmp_path / "failed.log", SAMPLES["mono"][0], 7)
    assert [bucket["signature"] for bucket in triage(rtdump, tmp_path)["buckets"]] == [SAMPLES["mono"][1]]
    [bucket] = triage(rtdump, tmp_path / "passed.log")["buckets"]
    assert bucket["signature"] == "crash.unhandled-exception | System.Exception | Child.Main"


def test_abort_that_no_record_explains_shows_the_last_line(dumps, rtdump, tmp_path):
    dump = dumps.get(RELEASES[2], "native-abort")
    log = write_log(tmp_path / "console.log", "started\nNo usable version of libssl was found", dump.answers["pid"])
    [finding] = rtdump.report(dump.core, "--log", log).errors
    assert finding["evidence"]["last_line"] == "No usable version of libssl was found"


def test_missing_icu_is_one_cause_whichever_method_needed_it(dumps, rtdump, tmp_path):
    dump = dumps.get(RELEASES[2], "native-abort")
    text = "Process terminated.\nCouldn't find a valid ICU package installed on the system."
    log = write_log(tmp_path / "console.log", text, dump.answers["pid"])
    assert rtdump.report(dump.core, "--log", log)["signature"] == "crash.fail-fast | no ICU library"
