"""No hang is reported in sound processes that wait a lot, caught at random moments.

RTDUMP_SOUND_WAITS says how many dumps to take of each process: 1, and then the kernel's.
"""

import contextlib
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


def check_while_running(every_build, child, process_ids, core):
    """Dumps these processes in turn, until there are enough dumps or the child has ended."""
    createdump = max(cache.sdk().parent.glob("shared/Microsoft.NETCore.App/*/createdump"))
    taken = 0
    while taken < len(process_ids) * TURNS * DUMPS_OF_EACH and child.poll() is None:
        dump = [createdump, "--withheap", "--name", core, str(process_ids[taken % len(process_ids)])]
        if subprocess.run(dump, capture_output=True, timeout=PATIENCE_SECONDS, check=False).returncode == 0:
            taken += 1
            check_silent(every_build, core)
        time.sleep(random.uniform(0, 0.3))
    assert taken


@contextlib.contextmanager
def sdk_command(verb, fixture, folder, **settings):
    project = shutil.copytree(cache.FIXTURES / fixture, folder / "project")
    command, environment = [cache.sdk(), verb, project, "--disable-build-servers"], {**os.environ, **settings}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stdin=subprocess.DEVNULL, env=environment) as child:
        try:
            yield child
            output, _ = child.communicate(timeout=PATIENCE_SECONDS)
            assert child.returncode == 0, output
        finally:
            child.kill()


def test_a_build_is_no_hang(every_build, tmp_path):
    with sdk_command("build", "pause", tmp_path) as build:
        build.stdout.readline()
        check_while_running(every_build, build, [build.pid], tmp_path / "core")


def test_a_test_run_is_no_hang(every_build, tmp_path):
    """The tests run for as long as the file with their host's id exists. Its parents are the runner and MSBuild."""
    running = tmp_path / "running"
    with sdk_command("test", "suite", tmp_path, FIXTURE_RUNNING=str(running)) as run:
        try:
            while not running.exists():
                assert run.poll() is None, run.stdout.read()
                time.sleep(0.1)
            family = [int(running.read_text())]
            while family[-1] != run.pid:
                family.append(int(hangs.thread_statuses(family[-1])[family[-1]]["PPid"]))
            check_while_running(every_build, run, family, tmp_path / "core")
        finally:
            running.unlink(missing_ok=True)
