"""Deadlocks, and waits that are none."""

import pytest

from dumpmaker.cache import LATEST, VERSIONS
from harness.expect import check_report

# .NET 8 finishes its collection without the holder fields.
HANGS_ON_LOST_HOLDER = [version for version in VERSIONS if not version.startswith("8.")]


@pytest.mark.parametrize("version", HANGS_ON_LOST_HOLDER)
@pytest.mark.parametrize("producer", ["heap", "kernel"])
def test_profiler_that_loses_the_thread_store_lock(dumps, version, producer, rtdump):
    dump = dumps.together(version, "deadlock-profiler", ["heap", "kernel"])[producer]
    report = rtdump.report(dump.core)
    check_report(report, dump)
    assert report["findings"][0]["id"] == "deadlock.thread-store"


@pytest.mark.parametrize(
    "version, scenario, producer",
    [
        *((version, "deadlock-two-locks", "heap") for version in VERSIONS),
        *((version, "deadlock-three-locks", "kernel") for version in LATEST),
        *((version, "deadlock-in-context", "kernel") for version in LATEST),
    ],
)
def test_lock_cycle_names_its_threads_and_no_bystander(dumps, version, scenario, producer, rtdump):
    dump = dumps.get(version, scenario, producer)
    report = rtdump.report(dump.core)
    check_report(report, dump)
    assert report["findings"][0]["id"] == "deadlock.monitor"
    assert sorted(report["findings"][0]["threads"]) == sorted(dump.answers["findings"][0]["threads"])


@pytest.mark.parametrize("version", LATEST)
def test_chain_of_waiters_is_no_deadlock(dumps, version, rtdump):
    dump = dumps.get(version, "lock-chain")
    report = rtdump.report(dump.core)
    check_report(report, dump)
    assert report.errors == []


@pytest.mark.parametrize("version", LATEST)
@pytest.mark.parametrize("producer", ["heap", "kernel"])
def test_thread_that_blocks_a_suspension_is_named(dumps, version, producer, rtdump):
    dump = dumps.together(version, "suspension-blocked", ["heap", "kernel"])[producer]
    report = rtdump.report(dump.core)
    check_report(report, dump)
    finding = report.finding("gc.suspension-blocked")
    assert finding["severity"] == "warning"
    assert sorted(finding["threads"]) == sorted(dump.answers["findings"][0]["threads"])


@pytest.mark.parametrize("version", LATEST)
def test_managed_loop_that_blocks_the_runtimes_signal_is_named(dumps, version, rtdump):
    both = dumps.together(version, "suspension-masked", ["heap", "kernel"])
    check_report(rtdump.report(both["kernel"].core), both["kernel"])
    # createdump records no signal masks.
    finding = rtdump.report(both["heap"].core).finding("gc.in-progress")
    assert finding["evidence"]["cooperative"] == [both["heap"].thread("obstacle")["os_id"]]
