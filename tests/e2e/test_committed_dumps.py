"""The real dumps under fixtures/dumps. These tests need no .NET, and the dumps' own files are absent."""

import pytest

from harness.expect import check_report
from harness.program import ROOT
from harness.store import Dump

FOLDER = ROOT / "fixtures" / "dumps"


@pytest.mark.parametrize("options", [[], ["--no-files"]], ids=["default", "no-files"])
@pytest.mark.parametrize(
    "scenario, producer", [("chunk-assert", "heap"), ("orphan-running", "heap"), ("stacks", "mini")]
)
def test_committed_dump_gives_its_answers(scenario, producer, options, rtdump):
    dump = Dump(FOLDER / scenario, producer)
    report = rtdump.report(dump.folder / "core.zst", *options)
    check_report(report, dump)
    assert report["runtime"]["version"] == dump.answers["runtime"]
    assert report["dump"]["producer"].startswith("createdump")
