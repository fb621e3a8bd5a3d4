"""What users stored with a release still opens. Commit ec400c2 wrote fixtures/released; never remake its files."""

import json

import pytest

from harness.own_cores import VICTIM, no_kernel_core
from harness.program import ROOT
from harness.triage import committed, triage

SAMPLES = ROOT / "fixtures" / "released"


def with_note(rtdump, core, container, sample):
    """A fresh core of the same program, whose note is overwritten with the shorter one of version 1."""
    rtdump.run("run", "-o", core, "--format", container, VICTIM, "fault", preexec_fn=no_kernel_core)
    with core.open("r+b") as file:
        head = file.read(1 << 20)
        owner = head.index(b"PDTRRTDUMP\0\0" if container == "elf" else b"rtdump".ljust(16, b"\0"))
        file.seek(owner + 12 if container == "elf" else int.from_bytes(head[owner + 16 : owner + 24], "little"))
        file.write(bytes.fromhex((SAMPLES / sample).read_text()))
    return rtdump.report(core)


@pytest.mark.parametrize("container", ["elf", "macho"])
def test_core_note_1_of_a_crash(rtdump, tmp_path, container):
    """The ids are those that the dumped program printed."""
    report = with_note(rtdump, tmp_path / "core", container, "core-note-1-crash.hex")
    assert (report["dump"]["producer"], report["dump"]["pid"]) == ("rtdump", 11658)
    assert report["crash"].items() >= {"os_id": 11660, "signal": "SIGSEGV", "fault_address": "0x1234"}.items()
    names = {thread["os_id"]: thread["name"] for thread in report["threads"]}
    assert names == {11658: "victim", 11659: "bystander", 11660: "victim"}


def test_core_note_1_of_a_timeout(rtdump, tmp_path):
    report = with_note(rtdump, tmp_path / "core", "macho", "core-note-1-timeout.hex")
    assert (report["dump"]["pid"], report.thread(11665)["name"]) == (11664, "bystander")
    assert not report.findings("crash.signal")


@pytest.mark.parametrize("sample", ["triage-1.json", "triage-1.jsonl"])
def test_triage_results_1_merge_whole(rtdump, sample):
    released = json.loads((SAMPLES / "triage-1.json").read_text())
    merged = triage(rtdump, "--merge", SAMPLES / sample)
    for key, count in (("dumps", 4), ("buckets", 3)):
        assert len(merged[key]) == count
        assert [{name: new[name] for name in released[key][0]} for new in merged[key]] == released[key]


@pytest.mark.usefixtures("private_cache")
def test_a_run_appends_to_triage_results_1(rtdump, tmp_path):
    results = tmp_path / "results"
    results.write_bytes((SAMPLES / "triage-1.jsonl").read_bytes())
    triage(rtdump, "--results", results, committed("stacks"), status=0)
    assert len(triage(rtdump, "--merge", results)["buckets"]) == 4


def test_layout_file_1(rtdump):
    """The second is of .NET 10's library, relabelled as 99 so that it lists differences. It fits no dump."""
    core = committed("orphan-running")
    assert rtdump.report(core, "--layout", SAMPLES / "layout-1-8.layout") == rtdump.report(core)
    assert "describes another runtime" in rtdump.run(core, "--layout", SAMPLES / "layout-1-99.layout").stdout
