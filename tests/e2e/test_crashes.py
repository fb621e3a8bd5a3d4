"""Each way of dying leads the report with its own cause."""

import re

import pytest

from dumpmaker.cache import LATEST
from harness.expect import check_exception, check_report, managed_names, native_names

versions = pytest.mark.parametrize("version", LATEST)
producers = pytest.mark.parametrize("producer", ["heap", "kernel"])


def crash_report(rtdump, dump, core):
    """The report, once it is known to hold the one right cause."""
    report = rtdump.report(core)
    check_report(report, dump)
    assert len(report.errors) == 1
    assert report["findings"][0] == report.errors[0]
    for key, value in dump.answers["crash"].items():
        if value is not None:
            assert report["crash"][key] == value, key
    return report


def crasher(report):
    return report.thread(report["crash"]["os_id"])


@versions
@pytest.mark.parametrize(
    "scenario, producer",
    [
        *(("unhandled-main", producer) for producer in ("mini", "triage", "heap", "kernel")),
        ("unhandled-worker", "kernel"),
        ("unhandled-pool", "heap"),
        ("unhandled-null", "heap"),
        ("unhandled-null", "kernel"),
        ("unhandled-divide", "kernel"),
    ],
)
def test_unhandled_exception_with_its_inner_ones(dumps, version, scenario, producer, rtdump, tmp_path):
    dump = dumps.get(version, scenario, producer)
    report = crash_report(rtdump, dump, dump.without_log(tmp_path))
    expected = dump.thread("crasher")["exception"]
    check_exception(crasher(report)["exception"], expected, messages=producer != "triage")
    assert expected["type"] in report.errors[0]["message"]


@versions
@producers
@pytest.mark.parametrize("scenario", ["fail-fast", "debug-assert", "trace-assert"])
def test_fail_fast_with_its_message(dumps, version, scenario, producer, rtdump, tmp_path):
    dump = dumps.get(version, scenario, producer)
    alone, logged = (crash_report(rtdump, dump, core) for core in (dump.without_log(tmp_path), dump.core))
    assert dump.answers["facts"]["message"] in alone.errors[0]["message"]
    assert (alone["signature"], alone.errors[0]["message"]) == (logged["signature"], logged.errors[0]["message"])


@versions
def test_fail_fast_without_a_message_gets_none(dumps, version, rtdump, tmp_path):
    dump = dumps.get(version, "fail-fast-silent", "kernel")
    assert crash_report(rtdump, dump, dump.without_log(tmp_path)).errors[0]["evidence"]["message"] is None


@versions
def test_wrapped_exception_is_signed_by_its_cause(dumps, version, rtdump):
    for cause, thrown in [("format", "System.FormatException"), ("divide", "System.DivideByZeroException")]:
        dump = dumps.get(version, f"unhandled-task-{cause}", "kernel")
        assert f"System.AggregateException | {thrown} | " in crash_report(rtdump, dump, dump.core)["signature"]


@versions
@producers
def test_access_violation_in_managed_code(dumps, version, producer, rtdump, tmp_path):
    dump = dumps.get(version, "access-violation", producer)
    crash_report(rtdump, dump, dump.without_log(tmp_path))


@versions
@producers
def test_runtime_assert_from_the_log(dumps, version, producer, rtdump, tmp_path):
    dump = dumps.get(version, "runtime-assert", producer)
    beside = crash_report(rtdump, dump, dump.core)
    named = rtdump.report(dump.without_log(tmp_path), "--log", dump.log)
    assert named.errors == beside.errors


@versions
@producers
@pytest.mark.parametrize("scenario", ["native-fault", "native-abort", "native-abort-in-catch", "native-thread-fault"])
def test_native_frames_lie_above_their_managed_callers(dumps, version, scenario, producer, rtdump, tmp_path):
    dump = dumps.get(version, scenario, producer)
    thread = crasher(crash_report(rtdump, dump, dump.without_log(tmp_path)))
    first_managed = next((i for i, frame in enumerate(thread["frames"]) if frame["kind"] == "managed"), None)
    above = iter(native_names({"frames": thread["frames"][:first_managed]}))
    for expected in dump.answers["facts"]["native_frames"]:
        # glibc's debug symbols call abort __GI_abort.
        assert any(name.endswith(expected) for name in above), f"no {expected} in {native_names(thread)}"


@versions
@producers
@pytest.mark.parametrize("scenario", ["stack-overflow", "stack-overflow-worker", "stack-overflow-mutual"])
def test_stack_overflow_is_folded_and_keeps_its_root(dumps, version, scenario, producer, rtdump, tmp_path):
    dump = dumps.get(version, scenario, producer)
    thread = crasher(crash_report(rtdump, dump, dump.without_log(tmp_path)))
    cycle = dump.answers["facts"]["cycle"]
    assert {frame["name"] for frame in thread["frames"] if frame["repeat"] > 1000} == set(cycle)
    assert len(thread["frames"]) < 100

    # The runtime counts the turns too, as it dies. It may start its cycle at another frame.
    turns = int(re.search(r"Repeat(?:ed)? (\d+) times", dump.log.read_text())[1])
    assert abs(managed_names(thread).count(cycle[0]) - turns) <= 2


@versions
def test_stack_overflow_in_one_frame_blames_no_recursion(dumps, version, rtdump, tmp_path):
    dump = dumps.get(version, "stack-overflow-one-frame", "kernel")
    evidence = crash_report(rtdump, dump, dump.without_log(tmp_path)).errors[0]["evidence"]
    assert (evidence["method"], evidence["cycle"]) == (dump.answers["facts"]["method"], [])


@versions
@pytest.mark.parametrize("scenario", ["stack-overflow-native", "stack-overflow-native-thread"])
def test_stack_overflow_in_native_code(dumps, version, scenario, rtdump, tmp_path):
    dump = dumps.get(version, scenario, "kernel")
    thread = crasher(crash_report(rtdump, dump, dump.without_log(tmp_path)))
    assert [frame["name"] for frame in thread["frames"] if frame["repeat"] > 1000] == ["fixture_descend"]


@pytest.mark.parametrize("version", ["9.0.4", "10.0.0"])
def test_stack_overflow_in_a_mini_dump(dumps, version, rtdump, tmp_path):
    """The thread's top Frame lies on the handler's stack, and these dumps lack the dispenser of ids."""
    dump = dumps.get(version, "stack-overflow", "mini")
    crash_report(rtdump, dump, dump.without_log(tmp_path))
    # Where the dump lacks the code's name, the log has it.
    assert crash_report(rtdump, dump, dump.core).errors[0]["evidence"]["method"] == dump.answers["facts"]["cycle"][0]


def test_signature_is_equal_for_equal_causes_only(dumps, rtdump):
    scenarios = ["unhandled-null", "fail-fast", "native-fault", "native-abort", "stack-overflow", "chunk-assert"]
    distinct = set()
    for scenario in scenarios:
        cores = [dumps.get(version, scenario, producer).core for version in LATEST for producer in ("heap", "kernel")]
        signatures = {rtdump.report(core)["signature"] for core in cores}
        assert len(signatures) == 1, scenario
        distinct |= signatures
    assert len(distinct) == len(scenarios)
    assert not any("0x" in signature or "/" in signature or "\n" in signature for signature in distinct)
