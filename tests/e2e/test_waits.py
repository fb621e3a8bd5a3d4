"""Who waits for whom, through everything but plain monitors."""

import pytest

from dumpmaker.cache import LATEST
from harness.expect import check_report, native_names
from harness.heap import ask
from harness.native_program import build, crash

WITH_LOCK_TYPE = LATEST[1:]
WITH_CRITICAL_SECTIONS = ["3.1.32", "5.0.17", "6.0.36", "7.0.20"]


@pytest.mark.parametrize(
    "version, scenario, producer, kinds",
    [
        *((version, "deadlock-lock-type", "heap", ["lock", "lock"]) for version in WITH_LOCK_TYPE),
        *((version, "deadlock-lock-and-monitor", "kernel", ["lock", "monitor"]) for version in WITH_LOCK_TYPE),
        *((version, "deadlock-join", "heap", ["join", "monitor"]) for version in LATEST),
        ("10.0.12", "deadlock-lock-type-optimized", "heap", ["lock", "lock"]),
        ("10.0.12", "deadlock-join-optimized", "heap", ["join", "monitor"]),
    ],
)
def test_deadlock_through_lock_or_join(dumps, version, scenario, producer, kinds, rtdump):
    dump = dumps.get(version, scenario, producer)
    report = rtdump.report(dump.core)
    check_report(report, dump)
    finding = report.finding("deadlock.monitor")
    assert sorted(finding["threads"]) == sorted(dump.answers["findings"][0]["threads"])
    assert sorted(wait["kind"] for wait in finding["evidence"]["cycle"]) == kinds


@pytest.mark.parametrize("version", LATEST)
def test_cycle_with_a_timeout_is_no_deadlock(dumps, version, rtdump):
    dump = dumps.get(version, "timed-cycles")
    assert rtdump.report(dump.core).errors == []
    timed = {wait["waiter"] for wait in ask(rtdump, dump.core, "syncblk")["waits"] if wait["timed"]}
    assert timed == {thread["os_id"] for thread in dump.answers["threads"] if thread["role"].endswith("left")}


@pytest.mark.parametrize("version", LATEST)
@pytest.mark.parametrize("scenario", ["join-beside-waiter", "join-beside-waiter-optimized"])
def test_join_is_not_taken_for_one_of_a_stale_thread(dumps, version, scenario, rtdump):
    dump = dumps.get(version, scenario)
    assert rtdump.report(dump.core).errors == []
    joiner, joined, decoy = (dump.thread(role)["os_id"] for role in ("joiner", "joined", "decoy"))
    waits = {wait["waiter"]: wait["owner"] for wait in ask(rtdump, dump.core, "syncblk")["waits"]}
    assert waits == {joiner: joined, decoy: joiner}


def leading_hang(rtdump, dump):
    report = rtdump.report(dump.core)
    check_report(report, dump)
    finding, expected = report["findings"][0], dump.answers["findings"][0]
    assert (finding["id"], sorted(finding["threads"])) == (expected["id"], sorted(expected["threads"]))
    assert report["signature"].startswith(expected["id"] + " | Fixtures.")
    return finding


@pytest.mark.parametrize(
    "version, producer", [("8.0.34", "heap"), ("9.0.23", "gcore"), ("10.0.12", "kernel"), ("10.0.12-musl", "kernel")]
)
def test_cycle_of_native_mutexes(dumps, version, producer, rtdump):
    dump = dumps.get(version, "deadlock-mutexes", producer)
    waits = {wait["waiter"]: wait for wait in leading_hang(rtdump, dump)["evidence"]["cycle"]}
    wait = waits[dump.thread("right")["os_id"]]
    assert (wait["kind"], wait["owner"]) == ("mutex", dump.thread("left")["os_id"])
    assert wait["object"] == dump.answers["facts"]["first"]


@pytest.mark.parametrize("version", LATEST)
def test_cycle_of_a_mutex_and_a_monitor(dumps, version, rtdump):
    finding = leading_hang(rtdump, dumps.get(version, "deadlock-mutex-and-monitor"))
    assert sorted(wait["kind"] for wait in finding["evidence"]["cycle"]) == ["monitor", "mutex"]


def test_thread_that_waits_for_its_own_mutex_without_a_runtime(rtdump, tmp_path):
    report = rtdump.report(crash(build(tmp_path / "program"), tmp_path / "run", "lock-twice"))
    finding = report.finding("deadlock.native-lock")
    [wait] = finding["evidence"]["cycle"]
    assert wait["waiter"] == wait["owner"]
    assert "wait_forever" in native_names(report.thread(wait["waiter"]))


@pytest.mark.parametrize(
    "version, scenario, producer",
    [
        *((version, "deadlock-static-constructor", "heap") for version in LATEST),
        *((version, "deadlock-generic-constructor", "kernel") for version in LATEST),
        *((version, "deadlock-generic-constructor", "kernel") for version in WITH_CRITICAL_SECTIONS),
        ("10.0.12-musl", "deadlock-generic-constructor", "kernel"),
    ],
)
def test_cycle_through_a_static_constructor(dumps, version, scenario, producer, rtdump):
    dump = dumps.get(version, scenario, producer)
    [wait] = [wait for wait in leading_hang(rtdump, dump)["evidence"]["cycle"] if wait["kind"] == "cctor"]
    assert (wait["waiter"], wait["owner"]) == (dump.thread("user")["os_id"], dump.thread("initializer")["os_id"])
    assert wait["type"] == dump.answers["facts"]["type"]


@pytest.mark.parametrize("version", LATEST)
def test_static_constructor_that_waits_for_a_task_is_a_warning(dumps, version, rtdump):
    assert leading_hang(rtdump, dumps.get(version, "constructor-awaits-task"))["severity"] == "warning"


@pytest.mark.parametrize(
    "version, scenario",
    [
        *((version, "abandoned-monitor") for version in LATEST),
        *((version, "abandoned-monitor-collected") for version in LATEST),
        *((version, "abandoned-lock") for version in WITH_LOCK_TYPE),
    ],
)
def test_lock_whose_owner_has_ended(dumps, version, scenario, rtdump):
    leading_hang(rtdump, dumps.get(version, scenario))


@pytest.mark.parametrize("version", LATEST)
@pytest.mark.parametrize(
    "scenario, waiter, owner", [("timed-mutex-cycle", "right", "left"), ("slow-constructor", "user", "initializer")]
)
def test_native_wait_that_will_end_is_only_listed(dumps, version, scenario, waiter, owner, rtdump):
    dump = dumps.get(version, scenario)
    assert rtdump.report(dump.core)["signature"] == "no-finding"
    owners = {wait["waiter"]: wait["owner"] for wait in ask(rtdump, dump.core, "syncblk")["waits"]}
    assert owners[dump.thread(waiter)["os_id"]] == dump.thread(owner)["os_id"]
