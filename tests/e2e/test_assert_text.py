"""The text of an assert, from the process's memory when no log has it."""

from harness import native_program
from harness.program import ROOT
from harness.tools import run_tool


def test_assert_of_the_platform_layer_is_found_on_the_stack(rtdump, tmp_path):
    run_tool("cc", "-Wl,-z,now", native_program.SOURCE.with_name("pal_assert.c"), "-o", tmp_path / "program")
    report = rtdump.report(native_program.crash(tmp_path / "program", tmp_path / "crash"))
    assert report["signature"] == "crash.assert | rounded >= size | align.h"
    assert (report.errors[0]["evidence"]["line"], report.errors[0]["evidence"]["source"]) == (88, "memory")


def test_log_of_something_else_does_not_hide_the_assert(rtdump, tmp_path):
    core = ROOT / "fixtures/dumps/chunk-assert/core.zst"
    (tmp_path / "build.log").write_text("Build succeeded.\n")
    assert rtdump.report(core, "--log", tmp_path / "build.log")["signature"] == rtdump.report(core)["signature"]
