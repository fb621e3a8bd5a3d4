"""Stacks of a sound process: against its own account, against dotnet-dump, and between producers."""

from pathlib import PurePosixPath

import pytest

from dumpmaker.cache import LATEST, VERSIONS
from dumpmaker.producers import CREATEDUMP, PRODUCERS
from harness import dotnet_dump
from harness.commands import as_json
from harness.expect import check_report, is_frame_of, managed_frames, managed_names, native_names

EARLY = [version for version in VERSIONS if version not in LATEST]


def stacks_dump(dumps, version, producer, scenario="stacks"):
    """The latest patches are dumped by every producer at once, so that their dumps can be compared."""
    if scenario == "stacks" and version in LATEST:
        return dumps.together(version, scenario, PRODUCERS)[producer]
    return dumps.together(version, scenario, ["heap", "kernel"])[producer]


def cases(producers):
    """(version, producer, scenario) for those producers."""
    fewer = [producer for producer in producers if producer in ("heap", "kernel")]
    return [
        *((version, producer, "stacks") for version in LATEST for producer in producers),
        *((version, producer, "stacks") for version in EARLY for producer in fewer),
        *((version, producer, "stacks-optimized") for version in LATEST for producer in fewer),
    ]


@pytest.mark.parametrize("version, producer, scenario", cases(PRODUCERS))
def test_every_shape_of_stack(dumps, version, producer, scenario, rtdump):
    dump = stacks_dump(dumps, version, producer, scenario)
    report = rtdump.report(dump.core)
    check_report(report, dump)
    assert report["runtime"]["version"] == version
    assert (report["dump"]["format"], report["dump"]["arch"], report["dump"]["truncated"]) == ("elf", "x64", False)
    assert report.findings("dump.missing-file", "dump.wrong-file", "dump.truncated", "dump.unknown-layout") == []
    assert all(frame["trust"] for thread in report["threads"] for frame in thread["frames"])


def as_sos_prints(name):
    """SOS drops the letters of a name that are not ASCII."""
    return name and "".join(letter for letter in name if letter.isascii())


@pytest.mark.parametrize("version, producer, scenario", cases(list(CREATEDUMP)))
def test_threads_and_frames_equal_those_of_dotnet_dump(dumps, version, producer, scenario, rtdump):
    dump = stacks_dump(dumps, version, producer, scenario)
    report = rtdump.report(dump.core)
    listed = [thread for thread in report["threads"] if thread["in_thread_store"] and thread["os_id"]]
    assert {(t["os_id"], t["managed_id"], t["address"]) for t in listed} == dotnet_dump.threads(dump.core)
    stacks = dotnet_dump.stacks(dump.core)
    assert len(stacks) >= len(dump.answers["threads"])
    for os_id, frames in stacks.items():
        ours = managed_frames(report.thread(os_id))
        assert len(ours) == len(frames), ([frame["name"] for frame in ours], [frame.name for frame in frames])
        for frame, theirs in zip(ours, frames, strict=True):
            if theirs.name != "<unknown>":
                assert as_sos_prints(frame["name"]) == as_sos_prints(theirs.name), f"{frame['name']} for {theirs.name}"
            assert frame["ip"] == theirs.ip, (frame, theirs)
            if theirs.line is not None:
                assert (frame["file"], frame["line"]) == (theirs.file, theirs.line), frame


@pytest.mark.parametrize("version", LATEST)
@pytest.mark.parametrize("producer", ["heap", "kernel"])
def test_source_lines_are_those_that_the_threads_recorded(dumps, version, producer, rtdump):
    dump = stacks_dump(dumps, version, producer)
    report = rtdump.report(dump.core)
    # A method with stackalloc is always optimized, which blurs its lines.
    for witness in (thread for thread in dump.answers["threads"] if thread["role"] != "stackalloc"):
        frames = managed_frames(report.thread(witness["os_id"]))
        frame = next(frame for frame in frames if is_frame_of(witness["frames"][0], frame["name"]))
        assert (PurePosixPath(frame["file"] or "").name, frame["line"]) == (witness["file"], witness["line"]), frame
        assert frame["module"].endswith("Fixture.dll")


@pytest.mark.parametrize("version", LATEST)
@pytest.mark.parametrize("producer", ["mini", "triage", "full", "gcore", "kernel"])
def test_producers_give_the_same_stacks(dumps, version, producer, rtdump):
    heap = stacks_dump(dumps, version, "heap")
    expected = rtdump.report(heap.core)
    report = rtdump.report(stacks_dump(dumps, version, producer).core)
    for os_id in [witness["os_id"] for witness in heap.answers["threads"]] + heap.answers["native_threads"]:
        # A stop and a restart may leave the innermost pc on either side of its system call.
        frames, heap_frames = (each.thread(os_id)["frames"][1:] for each in (report, expected))
        assert len(frames) == len(heap_frames) > 2
        for frame, heap_frame in zip(frames, heap_frames, strict=True):
            assert [frame[key] for key in ("kind", "ip", "repeat")] == [
                heap_frame[key] for key in ("kind", "ip", "repeat")
            ]
            # Without a heap, createdump does not save the names of dynamic methods.
            is_lost = producer in ("mini", "triage") and (heap_frame["name"] or "").startswith("DynamicClass.")
            assert frame["name"] == heap_frame["name"] or (is_lost and frame["name"] is None)


@pytest.mark.parametrize("version", LATEST)
@pytest.mark.parametrize("producer", CREATEDUMP)
def test_createdump_files_give_named_stacks_by_themselves(dumps, version, producer, rtdump):
    dump = stacks_dump(dumps, version, producer)
    alone = rtdump.report(dump.core, "--no-files")
    check_report(alone, dump)
    with_files = rtdump.report(dump.core)
    for thread in with_files["threads"]:
        assert managed_names(alone.thread(thread["os_id"])) == managed_names(thread)


@pytest.mark.parametrize("version", LATEST)
def test_kernel_core_without_files_keeps_its_threads_and_raises_no_alarm(dumps, version, rtdump):
    dump = stacks_dump(dumps, version, "kernel")
    report = rtdump.report(dump.core, "--no-files")
    for witness in dump.answers["threads"]:
        assert report.thread(witness["os_id"])["managed_id"] == witness["managed_id"]
    assert {finding["id"] for finding in report.errors} <= {"hang.timeout", "crash.signal"}


@pytest.mark.parametrize("version", LATEST)
@pytest.mark.parametrize("producer", ["heap", "kernel"])
def test_native_and_managed_frames_interleave_across_a_callback(dumps, version, producer, rtdump):
    dump = stacks_dump(dumps, version, producer)
    report = rtdump.report(dump.core)
    frames = report.thread(dump.thread("callback")["os_id"])["frames"]
    remaining = iter((frame["kind"], frame["name"] or "") for frame in frames)
    for kind, part in [
        ("native", "fixture_park"),
        ("managed", "CalledBack"),
        ("native", "fixture_call_back"),
        ("managed", "<Shapes>"),
        ("native", ""),
    ]:
        assert any(kind == found and part in name for found, name in remaining), f"no {part} in {frames}"
    native = native_names(report.thread(dump.answers["native_threads"][0]))
    assert [name for name in native if name in ("fixture_park", "park_thread", "run_thread")] == [
        "fixture_park",
        "park_thread",
        "run_thread",
    ]


@pytest.mark.parametrize("version", LATEST)
def test_exceptions_in_flight(dumps, version, rtdump):
    dump = stacks_dump(dumps, version, "heap")
    report = rtdump.report(dump.core)
    messages = {
        "catch": "being caught",
        "finally": "passing through",
        "filter": "being filtered",
        "nested-catch": "second",
    }
    for role, message in messages.items():
        exception = report.thread(dump.thread(role)["os_id"])["exception"]
        assert (exception["type"], exception["message"]) == ("System.InvalidOperationException", message)
    assert report.thread(dump.thread("p-invoke")["os_id"])["exception"] is None


def guessed_frames(report):
    return [f for thread in report["threads"] for f in thread["frames"] if f["trust"] in ("frame-pointer", "scan")]


@pytest.mark.parametrize("version", ["3.1.32", "5.0.17", "6.0.36", "7.0.20", *LATEST])
def test_threads_that_a_collection_stopped_at_a_return(dumps, version, rtdump):
    dump = dumps.get(version, "gc-paused-returns", "kernel")
    report = rtdump.report(dump.core)
    check_report(report, dump)
    [stacks] = as_json(rtdump, dump.core, "clrstack -all")
    assert any("HijackFrame" in str(thread["frames"]) for thread in stacks["threads"])
    assert not guessed_frames(report)


@pytest.mark.parametrize("version", ["6.0.36", *LATEST])
def test_return_address_that_a_suspension_replaced(dumps, version, rtdump):
    dump = dumps.get(version, "suspension-hijacked", "kernel")
    report = rtdump.report(dump.core)
    check_report(report, dump)
    assert not guessed_frames(report)


def test_thousands_of_equal_stacks_are_merged(dumps, rtdump):
    dump = dumps.get(LATEST[-1], "many-threads", "kernel")
    count, method = dump.answers["facts"]["count"], dump.answers["facts"]["method"]
    report = rtdump.report(dump.core)
    assert sum(method in managed_names(thread) for thread in report["threads"]) == count
    assert 1 <= rtdump.run(dump.core).stdout.count(method) < 20
    assert rtdump.run("--threads", dump.core).stdout.count(method) == count


def test_tens_of_thousands_of_segments(dumps, rtdump):
    dump = dumps.get(LATEST[-1], "many-segments", "kernel")
    with dump.core.open("rb") as core:
        segments = int.from_bytes(core.read(64)[56:58], "little")
    assert segments > 60_000
    check_report(rtdump.report(dump.core), dump)
