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


def test_cut_that_takes_the_c_librarys_build_id_lets_no_other_build_in(rtdump, tmp_path):
    whole = FOLDER / "chunk-assert/core.zst"
    (tmp_path / "core").write_bytes(whole.read_bytes()[:900_000])
    refused = [
        "libc.so.6" in str(rtdump.report(core).findings("dump.wrong-file")) for core in (whole, tmp_path / "core")
    ]
    assert refused[0] == refused[1]
