"""Damaged chunks, MethodTables, precodes, objects and thread lists."""

import itertools
import struct

import pytest

from dumpmaker.cache import LATEST, VERSIONS
from harness import commands
from harness.containers import PT_LOAD, program_headers
from harness.damage import Patient
from harness.expect import check_report, managed_names


def leading_report(rtdump, dump):
    """The report, once it is known to be right and to put the damage first."""
    report = rtdump.report(dump.core)
    check_report(report, dump)
    assert report["findings"][0]["id"] == dump.answers["findings"][0]["id"]
    return report


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("pattern", ["text", "null", "bit-flip", "other-type", "unmapped"])
def test_overwritten_chunk_pointer_in_a_kernel_core(dumps, version, pattern, rtdump):
    dump = dumps.get(version, f"chunk-{pattern}", "kernel")
    report = leading_report(rtdump, dump)
    workers = sorted(thread["os_id"] for thread in dump.answers["threads"])
    assert sorted(report.finding("chunk.bad-method-table")["threads"]) == workers


@pytest.mark.parametrize("version", LATEST)
@pytest.mark.parametrize("producer", ["mini", "heap", "gcore"])
def test_overwritten_chunk_pointer_from_other_producers(dumps, version, producer, rtdump):
    leading_report(rtdump, dumps.get(version, "chunk-other-type", producer))


@pytest.mark.parametrize("version", LATEST)
@pytest.mark.parametrize("producer", ["heap", "kernel"])
def test_overwritten_chunk_pointer_comes_before_the_asserts_it_causes(dumps, version, producer, rtdump):
    report = leading_report(rtdump, dumps.get(version, "chunk-assert", producer))
    assert [finding["id"] for finding in report.errors] == ["chunk.bad-method-table", "crash.assert"]


@pytest.mark.parametrize("version", LATEST)
def test_overwritten_chunk_pointer_comes_before_the_fault_it_causes_in_the_runtime(dumps, version, rtdump):
    dump = dumps.get(version, "chunk-trips-tiering", "kernel")
    report = leading_report(rtdump, dump)
    assert report.finding("crash.signal")["evidence"]["signal"] == "SIGSEGV"


@pytest.mark.parametrize("version", LATEST)
@pytest.mark.parametrize(
    "scenario", ["method-table-bad-class", "method-table-bad-parent", "chunk-bad-next", "chunk-bad-count"]
)
def test_other_fields_of_a_type(dumps, version, scenario, rtdump):
    report = leading_report(rtdump, dumps.get(version, scenario, "kernel"))
    assert report["findings"][0]["evidence"]["field"]


@pytest.mark.parametrize(
    "version, producer", [*((version, "kernel") for version in VERSIONS), *((version, "heap") for version in LATEST)]
)
@pytest.mark.parametrize("scenario", ["orphan", "orphan-running"])
def test_unlinked_thread_is_the_only_orphan(dumps, version, producer, scenario, rtdump):
    dump = dumps.get(version, scenario, producer)
    report = rtdump.report(dump.core)
    check_report(report, dump)
    orphan = dump.thread("orphan")["os_id"]
    assert report.finding("thread.orphan")["threads"] == [orphan]
    outside = [
        thread["os_id"] for thread in report["threads"] if not thread["in_thread_store"] and managed_names(thread)
    ]
    assert outside == [orphan]


@pytest.mark.parametrize("version", LATEST)
def test_wrong_thread_count_makes_no_orphan(dumps, version, rtdump):
    leading_report(rtdump, dumps.get(version, "thread-count", "kernel"))


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("scenario", ["precode-wrong-target", "precode-wrong-target-optimized", "precode-wrong-method"])
def test_misdirected_precode(dumps, version, scenario, rtdump):
    leading_report(rtdump, dumps.get(version, scenario, "kernel"))


@pytest.mark.parametrize("version", LATEST)
def test_precode_that_leads_to_the_call_counter_of_another_method(dumps, version, rtdump):
    leading_report(rtdump, dumps.get(version, "precode-wrong-target-counted", "kernel"))


def test_call_counters_that_are_marked_as_data_raise_no_alarm(dumps, rtdump, tmp_path):
    """createdump sometimes saves them so. Here the flags of a kernel core's segment are changed."""
    core = dumps.get(LATEST[-1], "precode-wrong-target-counted", "kernel").core
    stub = int(rtdump.report(core).finding("precode.wrong-target")["evidence"]["found"], 16)
    patient, read_and_write = Patient(core, tmp_path), (6).to_bytes(4, "little")
    segments = program_headers(patient.original).items()
    [header] = [
        at for at, (kind, _, _, start, _, _, size, _) in segments if kind == PT_LOAD and 0 <= stub - start < size
    ]
    with patient.patched((header + 4, read_and_write)) as changed:
        assert not rtdump.report(changed).findings("precode.wrong-target")[1:]


@pytest.mark.parametrize("version", LATEST)
def test_misdirected_precode_in_a_heap_dump(dumps, version, rtdump):
    leading_report(rtdump, dumps.get(version, "precode-wrong-target"))


@pytest.mark.parametrize("version", LATEST)
@pytest.mark.parametrize(
    "scenario, severity",
    [("precode-reset", "note"), ("precode-reset-optimized", "note"), ("precode-reset-assert", "warning")],
)
def test_reset_precode(dumps, version, scenario, severity, rtdump):
    dump = dumps.get(version, scenario)
    report = rtdump.report(dump.core)
    check_report(report, dump)
    assert report.finding("precode.reset")["severity"] == severity


def test_precode_that_lost_a_race_is_not_reset(dumps, rtdump, tmp_path):
    """From .NET 9 on, two threads can each make a method's precode, and one is never used. That one is planted here."""
    size, page, prestub_jump = 24, 0x4000, 6
    dump = dumps.get("9.0.23", "precode-reset")
    patient, reset = Patient(dump.core, tmp_path), dump.answers["findings"][0]["evidence"]["address"]
    # Each page of precodes is followed by one of their data.
    pages = itertools.count(int(reset, 16) & -page, 2 * page)
    precodes = (precode for start in pages for precode in range(start, start + page - size, size))
    unused = next(precode for precode in precodes if not patient.word(precode + page + 8))
    [heap] = commands.as_json(rtdump, dump.core, "dumpheap -stat")
    table = next(
        row["method_table"]
        for row in heap["types"]
        if row["name"].endswith(".Dictionary<System.String, System.Object>")
    )
    [listed] = commands.as_json(rtdump, dump.core, f"dumpmt -md {table}")
    method = next(row["method"] for row in listed["methods"] if row["jit"] == "PreJIT" and "..ctor" in row["name"])
    thunk = patient.word(int(reset, 16) + page + 16)
    data = struct.pack("<3Q", unused + prestub_jump, int(method, 16), thunk)
    with patient.patched((patient.offset_of(unused + page), data)) as core:
        findings = rtdump.report(core)["findings"]
    assert [finding["evidence"]["address"] for finding in findings if finding["id"].startswith("precode.")] == [reset]


@pytest.mark.parametrize("version", LATEST)
@pytest.mark.parametrize(
    "scenario, producer",
    [
        ("object-overrun", "heap"),
        ("object-overrun-old", "kernel"),
        ("object-overrun-server", "heap"),
        ("object-overrun-gc", "kernel"),
        ("object-overrun-plan", "kernel"),
    ],
)
def test_overrun_names_the_bad_word_and_the_object_before_it(dumps, version, scenario, producer, rtdump):
    leading_report(rtdump, dumps.get(version, scenario, producer))
