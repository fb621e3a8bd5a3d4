"""The report as a person or a pipe gets it."""

import shlex
import subprocess

import pytest

from dumpmaker.cache import LATEST


def test_cause_comes_first_with_its_evidence(dumps, rtdump):
    dump = dumps.get(LATEST[-1], "chunk-assert")
    result = rtdump.run(dump.core)
    assert (result.returncode, result.stderr) == (1, "")
    first_screen = "\n".join(result.stdout.splitlines()[:24])
    evidence = dump.answers["findings"][0]["evidence"]
    for text in (
        "chunk.bad-method-table",
        "HasPerInstInfo()",
        *(evidence[key].removeprefix("0x") for key in ("address", "found", "expected")),
    ):
        assert text in first_screen
    assert "Ledger.Invoice.Post(System.Action)" in result.stdout
    assert f"signature: {rtdump.report(dump.core)['signature']}\n" in result.stdout


def test_escape_sequences_from_the_dump_stay_text(dumps, rtdump):
    dump = dumps.get(LATEST[-1], "unhandled-main")
    assert "\x1b[31m12,5" in dump.thread("crasher")["exception"]["inner"]["inner"]["message"]
    output = rtdump.run(dump.core).stdout
    assert "[31m12,5" in output
    assert "\x1b" not in output


def test_reader_that_leaves_early_causes_no_complaint(dumps, rtdump):
    core = dumps.get(LATEST[-1], "many-threads", "kernel").core
    script = '"$0" --threads "$1" | head -1'
    result = subprocess.run(["sh", "-c", script, rtdump.path, core], capture_output=True, text=True, check=True)
    assert LATEST[-1] in result.stdout
    assert result.stderr == ""


@pytest.mark.parametrize(
    "scenario, producer, cause",
    [
        ("web-service", "heap", "no crash, corruption or deadlock found"),
        ("stacks", "heap", "no thread of the application can run"),
        ("many-threads", "kernel", "SIGABRT"),
        ("unhandled-deep", "kernel", "cause 40"),
        ("stack-overflow-mutual", "heap", "overflowed its stack"),
        ("exceptions-assorted", "heap", "(Parameter 'connectionString')"),
        ("chunk-assert", "heap", "chunk.bad-method-table"),
    ],
)
def test_report_is_one_screen_that_starts_with_the_cause(dumps, scenario, producer, cause, rtdump):
    core = dumps.get(LATEST[-1], scenario, producer).core
    lines = rtdump.run(core).stdout.splitlines()
    assert len(lines) <= 60
    assert max(map(len, lines)) <= 200
    assert f"Fixture on .NET {LATEST[-1]} " in lines[0]
    assert ", GC heap " in lines[0]
    assert cause in "\n".join(lines[:10])
    assert lines[-1].startswith("signature: ")
    assert rtdump.report(core)["application"] == "Fixture"


def test_screen_folds_what_all_shows(dumps, rtdump):
    dump = dumps.get(LATEST[-1], "unhandled-main")
    screen, everything = rtdump.run(dump.core).stdout, rtdump.run("--all", dump.core).stdout
    for folded in ("wait4", "hostfxr_main_startupinfo"):
        assert (folded in screen, folded in everything) == (False, True)
    assert "idle threads: 1 finalizer, " in screen
    assert "Fixtures.Crashes.ThrowThreeDeep()   Crashes.cs:" in screen
    assert everything.count("\nthread ") == len(rtdump.report(dump.core)["threads"])


@pytest.mark.parametrize("scenario", ["unhandled-main", "native-fault", "smash-text", "object-overrun", "orphan"])
def test_next_step_is_a_command_that_works(dumps, scenario, rtdump):
    core = dumps.get(LATEST[-1], scenario).core
    step = next(line for line in rtdump.run(core).stdout.splitlines() if line.startswith("next "))
    words = shlex.split(step.removeprefix("next   rtdump ").split("  ")[0])
    result = rtdump.run(*(core if word == "DUMP" else word for word in words))
    assert (result.stderr, bool(result.stdout)) == ("", True)


def test_loaded_profiler_is_named(dumps, rtdump):
    assert rtdump.report(dumps.get(LATEST[-1], "deadlock-profiler").core)["profiler"] == "libfixture.so"
    assert rtdump.report(dumps.get(LATEST[-1], "unhandled-main").core)["profiler"] is None


def test_known_issue_filed_under_the_vaguer_signature_still_matches(dumps, rtdump):
    lines = rtdump.run(dumps.get(LATEST[-1], "smash-text").core).stdout.splitlines()
    assert lines[-2].startswith("also known as: crash.signal | SIGSEGV | fixture_smash_with_text")
