"""No false alarm in sound processes caught at random moments.

RTDUMP_SOUND_DUMPS says how many dumps to take, at least. They are spread over scenarios, runtimes and producers.
"""

import math
import os
import random
import shutil
import time

import pytest

from dumpmaker.cache import LATEST, VERSIONS
from dumpmaker.process import Launch, start
from dumpmaker.producers import dump_live, keep_records, require
from harness.expect import check_findings, check_threads
from harness.program import summary
from harness.store import Dump

SCENARIOS = [
    "churn-gc",
    "churn-gc-server",
    "churn-gc-background",
    "churn-gc-server-background",
    "churn-sweep",
    "churn-sweep-server",
    "churn-jit",
    "churn-tiering",
    "churn-types",
    "churn-unload",
    "churn-threads",
    "churn-exceptions",
    "churn-locks",
    "churn-everything",
    "spinning",
    "spinning-tiered",
]
# One process gives a dump of each; the kernel's ends it.
PRODUCERS = ["heap", "kernel"]
# A sound process can be caught while a suspension is under way.
HONEST_REMARKS = {"gc.in-progress", "gc.suspension-blocked", "crash.signal", "dump.unverified-file"}
# A kernel core is taken with a SIGABRT from outside.
HONEST_REMARKS |= {"hang.timeout"}


def processes():
    """Each round runs every scenario once. Any four rounds give each scenario every major."""
    wanted = int(os.environ.get("RTDUMP_SOUND_DUMPS", "64"))
    by_major = [[v for v in VERSIONS if v.split(".")[0] == latest.split(".")[0]] for latest in LATEST]
    for number in range(math.ceil(wanted / len(PRODUCERS))):
        turn, index = divmod(number, len(SCENARIOS))
        patches = by_major[(turn + index) % len(by_major)]
        version = patches[(turn // len(by_major) + index) % len(patches)]
        yield pytest.param(version, SCENARIOS[index], id=f"{SCENARIOS[index]}-{version}-{turn}")


def catch_at_random_moments(version, scenario, producers, parent):
    (parent / "process").mkdir()
    for producer in producers:
        require(producer)
    with start(Launch.of(version, scenario), parent / "process", kernel_core="kernel" in producers) as process:
        process.wait_until_ready()
        for producer in producers:
            dump = Dump(parent / producer, producer)
            dump.folder.mkdir()
            time.sleep(random.uniform(0, 0.2))
            dump_live(process, producer, dump.core)
            keep_records(process, dump.folder)
            yield dump


def check_sound(report, dump):
    check_findings(report, dump)
    check_threads(report, dump)
    remarks = [finding for finding in report["findings"] if finding["id"] not in HONEST_REMARKS]
    assert not remarks, summary(remarks)
    if dump.producer == "kernel":
        # A thread that is turning a fault into an exception at that moment has not crashed.
        assert report["crash"]["signal"] == "SIGABRT"
    assert all(
        frame["ip"] != "0x0" for thread in report["threads"] for frame in thread["frames"] if frame["kind"] != "runtime"
    )
    assert any(thread["in_thread_store"] for thread in report["threads"])


@pytest.mark.parametrize("version, scenario", list(processes()))
def test_no_false_alarm(version, scenario, every_build, tmp_path):
    for dump in list(catch_at_random_moments(version, scenario, PRODUCERS, tmp_path)):
        for rtdump in every_build:
            check_sound(rtdump.report(dump.core), dump)
        shutil.rmtree(dump.folder)


@pytest.mark.parametrize("version", LATEST)
def test_no_false_alarm_in_dumps_without_a_heap(version, every_build, tmp_path):
    for dump in list(catch_at_random_moments(version, "churn-everything", ["mini", "triage"], tmp_path)):
        for rtdump in every_build:
            check_sound(rtdump.report(dump.core), dump)


@pytest.mark.parametrize("version", LATEST)
@pytest.mark.parametrize("scenario", ["idle", "stacks-server", "awaiting-pipe"])
def test_silence_comes_from_checks_that_ran(dumps, version, scenario, rtdump):
    dump = dumps.get(version, scenario)
    report = rtdump.report(dump.core)
    check_sound(report, dump)
    assert report["crash"] is None
    assert [check for check in report["checks"] if check["status"] != "ran" and not check["reason"]] == []
    # Even an idle runtime has hundreds of types, chunks, precodes and objects.
    assert sum(check["status"] == "ran" and check["examined"] > 200 for check in report["checks"]) >= 4


@pytest.mark.parametrize("version", LATEST)
def test_dump_during_a_collection_says_so(dumps, version, rtdump):
    dump = dumps.get(version, "gc-paused")
    report = rtdump.report(dump.core)
    check_sound(report, dump)
    assert report.finding("gc.in-progress")["severity"] == "note"


def test_leftovers_of_unloaded_types_in_the_frozen_heap(dumps, rtdump):
    """.NET 8.0.0 freezes objects of collectible types. Their MethodTables go away, and nothing reads them again."""
    dump = dumps.get("8.0.0", "churn-unload")
    check_sound(rtdump.report(dump.core), dump)
