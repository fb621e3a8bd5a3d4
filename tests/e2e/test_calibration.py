"""Calibration on real dumps, with no built-in layout, descriptor or symbols. The built-in offsets are the answers."""

import itertools
import os
import re

import pytest

from harness import macho
from harness.damage import Patient
from harness.expect import check_finding, unexpected_errors
from harness.layouts import known_layout, parse

RELEASES = ["3.1.32", "5.0.17", "6.0.36", "7.0.20", "8.0.34", "9.0.23", "10.0.12", "11.0.0"]
SCENARIOS = ["idle", "orphan", "chunk-other-type"]
MORE_DAMAGE = ["thread-count", "method-table-bad-class", "object-overrun"]
CASES = [*itertools.product(RELEASES, SCENARIOS), *itertools.product(["8.0.34"], MORE_DAMAGE)]
if os.environ.get("RTDUMP_EVERY_SCENARIO"):
    CASES = list(itertools.product(RELEASES, SCENARIOS + MORE_DAMAGE))
REQUIRED = {
    "ThreadStore": "m_ThreadList m_ThreadCount",
    "IdDispenser": "m_highest_id m_idToThread",
    "Thread": "m_State m_fPreemptiveGCDisabled m_pFrame m_ThreadId m_Link m_CacheStackBase m_OSThreadId",
    "AppDomain": "m_Assemblies",
    "Module": "m_pPEAssembly m_TypeDefToMethodTableMap m_MethodDefToDescMap m_pAvailableParamTypes",
    "MethodTable": "m_BaseSize m_dwFlags2 m_pParentMethodTable m_pModule m_pEEClass m_pPerInstInfo m_pInterfaceMap",
    "EEClass": "m_pMethodTable m_pFieldDescList m_pChunks",
    "MethodDescChunk": "m_methodTable m_next m_size m_count m_flagsAndTokenRange",
    "MethodDesc": "m_wFlags3AndTokenRemainder m_chunkIndex m_wFlags",
    "StringObject": "m_StringLength m_FirstChar",
    "ArrayBase": "m_NumComponents",
    "gc_alloc_context": "alloc_ptr",
    "sizeof": "MethodTable FieldDesc MethodDescChunk MethodDesc ArrayBase",
    "constant": "type_row_shift token_remainder_bits",
    "global": "s_pThreadStore g_pFinalizerThread m_pTheAppDomain g_pStringClass g_pFreeObjectMethodTable",
}


def calibrate(rtdump, dump):
    result = rtdump.run("layout", dump.core)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("version, scenario", CASES)
def test_calibration_alone_recovers_the_known_offsets(dumps, version, scenario, rtdump):
    found, known = parse(calibrate(rtdump, dumps.get(version, scenario, "kernel"))), known_layout(version)
    assert {f"{owner}.{name}" for owner, names in REQUIRED.items() for name in names.split()} <= set(found)
    if known["runtime"] <= 6:
        # An image has three layouts there, and either pair of neighbours will do.
        known["PEImage.m_pFlatLayout"] -= 8
        known["PEImage.m_pLoadedLayout"] -= 8
    assert found == {key: known.get(key) for key in found}


@pytest.mark.parametrize("version, scenario", [case for case in CASES if case[0] in RELEASES[:5]])
def test_layout_of_calibration_alone_gives_no_guessed_finding(dumps, version, scenario, rtdump, tmp_path):
    """These releases have no descriptor that could add to it."""
    dump = dumps.get(version, scenario, "kernel")
    (tmp_path / "alone.layout").write_text(calibrate(rtdump, dump))
    report = rtdump.report(dump.core, "--layout", tmp_path / "alone.layout")
    assert not report.findings("dump.wrong-file")
    assert not unexpected_errors(report, dump)
    assert next(check for check in report["checks"] if check["id"] == "heap")["status"] == "skipped"
    # Without code ranges it has no managed frames, and so cannot say which threads run a chunk's methods.
    for expected in dump.answers["findings"] if scenario != "object-overrun" else []:
        check_finding(report, {**expected, "threads": [], "evidence": without_methods(expected["evidence"])})


def without_methods(evidence):
    return {key: value for key, value in evidence.items() if key != "method"}


@pytest.mark.parametrize("version", ["9.0.23", "10.0.12"])
def test_calibration_fills_in_what_a_descriptor_leaves_out(dumps, version, every_build, tmp_path):
    """The descriptor is edited in members that no check reads, which puts the rest of their types in doubt."""
    dump = dumps.get(version, "chunk-other-type", "full")
    patient = Patient(dump.core, tmp_path)
    members = rb'"(?:PendingCount|Flags|ThreadLocalDataPtr|DynamicMetadata|LastThrownObject)":\[?(\d{3})\b'
    patches = [(match.start(1), b"%d" % (int(match[1]) + 8)) for match in re.finditer(members, patient.original)]
    with patient.patched(*patches) as core:
        for rtdump in every_build:
            report, expected = rtdump.report(core), rtdump.report(dump.core)
            assert report["runtime"]["layout"] == "calibrated"
            assert (report.errors, report["checks"][:-1]) == (expected.errors, expected["checks"][:-1])
            assert "layout calibrated on the dump" in rtdump.run(core).stdout.splitlines()[0]
    core.unlink()


def with_entries(rtdump, dump, folder, *entries):
    (folder / "own.layout").write_text("\n".join(["format 1", "inherit 8-linux-x64", *entries]))
    report = rtdump.report(dump.core, "--layout", folder / "own.layout")
    assert not unexpected_errors(report, dump)
    return report, {check["id"]: check for check in report["checks"]}


@pytest.mark.parametrize(
    "key, check",
    [
        ("MethodTable.m_pParentMethodTable", "types"),
        ("MethodTable.m_dwFlags2", "types"),
        ("EEClass.m_pChunks", "chunks"),
        ("MethodDesc.m_chunkIndex", "chunks"),
        ("Thread.m_alloc_context", "heap"),
    ],
)
def test_check_that_lacks_a_key_stands_down(dumps, key, check, rtdump, tmp_path):
    _, checks = with_entries(rtdump, dumps.get("8.0.34", "idle", "kernel"), tmp_path, f"{key} none")
    assert checks[check]["status"] == "skipped"
    assert "layout" in checks[check]["reason"]


@pytest.mark.parametrize("entry", ["MethodTable.m_pParentMethodTable 32", "sizeof.MethodDesc 16"])
def test_layout_that_does_not_fit_is_no_corruption(dumps, entry, rtdump, tmp_path):
    report, _ = with_entries(rtdump, dumps.get("8.0.34", "idle", "kernel"), tmp_path, entry)
    assert "does not fit" in report.finding("dump.unknown-layout")["message"]


def test_dump_of_another_program_has_no_layout(rtdump, tmp_path):
    core = macho.write_core(tmp_path / "core", "x64", [{}], [macho.small_image("x64", 0x10000, "libcoreclr.dylib")])
    result = rtdump.run("layout", core)
    assert (result.returncode, result.stdout) == (2, "")
    assert "no thread store" in result.stderr
