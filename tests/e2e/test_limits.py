"""Where a limit leaves something out, the report says so."""

from dumpmaker.cache import LATEST
from harness.program import ROOT

DEMO = ROOT / "fixtures/dumps/chunk-assert/core.zst"


def check_named(report, name):
    return next(check for check in report["checks"] if check["id"] == name)


def test_long_trace_and_long_chain_of_exceptions(dumps, rtdump):
    dump = dumps.get(LATEST[-1], "unhandled-deep", "kernel")
    report = rtdump.report(dump.core)
    exception = report.thread(report["crash"]["os_id"])["exception"]
    assert exception["frames_left_out"] > 0
    assert len(exception["frames"]) + exception["frames_left_out"] == dump.answers["facts"]["frames"]
    depth = 0
    while exception["inner"]:
        assert not exception["inner_left_out"]
        exception, depth = exception["inner"], depth + 1
    assert (exception["message"], exception["inner_left_out"]) == (f"cause {depth}", True)
    text = rtdump.run(dump.core).stdout
    assert "outer frames are left out" in text
    assert "cause 40" in text
    assert "further inner exceptions are left out" in rtdump.run("--all", dump.core).stdout


def test_search_folder_that_is_too_deep(rtdump, tmp_path):
    assert check_named(rtdump.report(DEMO, "--search", tmp_path), "dump")["status"] == "ran"
    tmp_path.joinpath(*"x" * 40).mkdir(parents=True)
    assert "--search" in check_named(rtdump.report(DEMO, "--search", tmp_path), "dump")["reason"]


def test_log_with_too_many_asserts(rtdump, tmp_path):
    log = tmp_path / "console.log"
    entry = "Assert failure(PID 7 [0x00000007], Thread: 7 [0x0007]): x > {0}\n    File: a.cpp Line: {0}\n\n"
    log.write_text("".join(map(entry.format, range(5000))))
    assert check_named(rtdump.report(DEMO, "--log", log), "asserts")["status"] == "partial"
