"""No hang is reported in sound processes that wait a lot, caught at random moments.

RTDUMP_SOUND_WAITS says how many dumps to take of each process: 1, and then the kernel's.
"""

import os
import random
import shutil
import subprocess
import time

import pytest

from dumpmaker import cache, hangs
from dumpmaker.cache import LATEST
from dumpmaker.process import PATIENCE_SECONDS, start
from dumpmaker.producers import dump_live, require
from harness.program import summary

SCENARIOS = [
    "Sound.ContendedLocks",
    "Sound.PoolThatSleeps",
    "Sound.PoolBehindALock",
    "Sound.Timeouts",
    "Sound.CaughtFaults",
    "Sound.IdleWorkers",
    "Sound.Tools",
    "Sound.ForegroundService",
    "Web.Idle",
    "Web.UnderLoad",
]
DUMPS_OF_EACH = int(os.environ.get("RTDUMP_SOUND_WAITS", "1"))
TURNS = len(LATEST) if "RTDUMP_SOUND_WAITS" in os.environ else 1
# A kernel core is taken with a SIGABRT from outside.
BY_THE_SIGNAL = {"hang.timeout", "crash.signal"}


def check_silent(every_build, core, excused=frozenset()):
    for rtdump in every_build:
        report = rtdump.report(core)
        alarms = [each for each in report["findings"] if each["severity"] != "note" and each["id"] not in excused]
        assert not alarms, f"{summary(alarms)}\n{rtdump.run(core).stdout}"
        assert [check["status"] for check in report["checks"] if check["id"] == "hangs"] != ["skipped"]
    core.unlink()


@pytest.mark.parametrize(
    "scenario, version",
    [(name, LATEST[(number + turn) % len(LATEST)]) for turn in range(TURNS) for number, name in enumerate(SCENARIOS)],
)
def test_waiting_is_no_hang(scenario, version, every_build, tmp_path):
    require("kernel")
    (tmp_path / "run").mkdir()
    with start(hangs.launch(version, scenario), tmp_path / "run", kernel_core=True) as process:
        process.wait_until_ready()
        for producer in [*["heap"] * DUMPS_OF_EACH, "kernel"]:
            time.sleep(random.uniform(0.1, 0.4))
            dump_live(process, producer, tmp_path / "core")
            check_silent(every_build, tmp_path / "core", BY_THE_SIGNAL if producer == "kernel" else set())


def test_a_build_is_no_hang(every_build, tmp_path):
    project = shutil.copytree(cache.FIXTURES / "pause", tmp_path / "project")
    createdump = max(cache.sdk().parent.glob("shared/Microsoft.NETCore.App/*/createdump"))
    command = [cache.sdk(), "build", project, "--disable-build-servers"]
    taken = 0
    with subprocess.Popen(command, stdout=subprocess.PIPE, stdin=subprocess.DEVNULL) as build:
        try:
            build.stdout.readline()
            while taken < TURNS * DUMPS_OF_EACH and build.poll() is None:
                dump = [createdump, "--withheap", "--name", tmp_path / "core", str(build.pid)]
                if subprocess.run(dump, capture_output=True, timeout=PATIENCE_SECONDS, check=False).returncode == 0:
                    taken += 1
                    check_silent(every_build, tmp_path / "core")
                time.sleep(random.uniform(0, 0.3))
            build.communicate(timeout=PATIENCE_SECONDS)
        finally:
            build.kill()
    assert taken
