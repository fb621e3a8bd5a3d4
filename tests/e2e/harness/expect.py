"""Holds a report to what the dumped process wrote down about itself."""

import itertools
from pathlib import PurePosixPath

from .program import summary


def unfold(frames):
    """The frames as they lie on the stack. Neighbours with an equal `repeat` above 1 are one cycle."""
    return [
        frame for repeat, cycle in itertools.groupby(frames, lambda f: f["repeat"]) for frame in list(cycle) * repeat
    ]


def managed_frames(thread):
    return [frame for frame in unfold(thread["frames"]) if frame["kind"] == "managed"]


def managed_names(thread):
    return [frame["name"] for frame in managed_frames(thread)]


def native_names(thread):
    """Without the offsets, parameters and symbol versions that a name may carry."""
    names = (frame["name"] or "" for frame in thread["frames"] if frame["kind"] == "native")
    return [name.split("+")[0].split("(")[0].split("@")[0] for name in names]


def is_frame_of(expected, name):
    """The process gives no full name for generic code, only the method's own."""
    if expected["name"] is not None:
        return name == expected["name"]
    return name is not None and any(f".{expected['method']}{bracket}" in name for bracket in "([")


def check_frames(expected_frames, names, who):
    """The fixture's own frames appear in order. Library frames, stubs and funclets may lie between them."""
    remaining = iter(names)
    for expected in expected_frames:
        found = any(is_frame_of(expected, name) for name in remaining)
        assert found, f"{who} lacks {expected['name'] or expected['method']} at its place in {names}"


def check_thread(report, witness, *, named=True):
    """`named` is false for dumps without a heap, which hold no thread names."""
    thread = report.thread(witness["os_id"])
    assert (thread["managed_id"], thread["address"]) == (witness["managed_id"], witness["address"]), witness["role"]
    if named and witness["name"] is not None:
        assert thread["name"] == witness["name"]
    check_frames(witness["frames"], managed_names(thread), witness["role"])


def check_threads(report, dump):
    for witness in dump.answers["threads"]:
        check_thread(report, witness, named=dump.producer not in ("mini", "triage"))
    for os_id in dump.answers["native_threads"]:
        thread = report.thread(os_id)
        assert (thread["managed_id"], thread["address"], thread["in_thread_store"]) == (None, None, False)
        assert managed_names(thread) == []


def check_exception(actual, expected, *, messages=True):
    """`messages` is false for triage dumps, from which createdump removes them."""
    if expected is None:
        assert actual is None
        return
    assert actual["type"] == expected["type"]
    if messages:
        assert actual["message"] == expected["message"]
    check_frames(expected["frames"], managed_names(actual), expected["type"])
    check_exception(actual["inner"], expected["inner"], messages=messages)


def check_finding(report, expected):
    finding = report.finding(*expected["id"].split("|"))
    for key, value in expected["evidence"].items():
        if key == "file":
            assert PurePosixPath(finding["evidence"][key]).name == PurePosixPath(value).name
        else:
            assert finding["evidence"][key] == value, f"{key} of {finding}"
    assert set(expected["threads"]) <= set(finding["threads"]), finding


def unexpected_errors(report, dump):
    expected = {name for finding in dump.answers["findings"] for name in finding["id"].split("|")}
    # A process that waits leaves a kernel core only because we send it SIGABRT.
    if dump.producer == "kernel" and not any(name.startswith("crash.") for name in expected):
        expected |= {"hang.timeout", "crash.signal"}
    return [finding for finding in report.errors if finding["id"] not in expected]


def check_findings(report, dump):
    """Every finding that the process expects is there once, and there is no other error."""
    for expected in dump.answers["findings"]:
        check_finding(report, expected)
    unexpected = unexpected_errors(report, dump)
    assert not unexpected, summary(unexpected)


def check_report(report, dump):
    assert report["dump"]["pid"] == dump.answers["pid"]
    check_findings(report, dump)
    check_threads(report, dump)
