"""Missing, empty, cut, scribbled and foreign files get a partial report or a clear refusal."""

import json
import os
import random
import re
import shutil
import subprocess

import pytest

from dumpmaker import cache
from dumpmaker.cache import LATEST
from dumpmaker.process import Launch
from dumpmaker.producers import make_dumps, require
from harness.expect import check_findings, check_report, managed_names, native_names
from harness.program import summary
from harness.store import Dump
from harness.tools import run_tool

ABSENCE = {"dump.truncated", "dump.missing-file", "dump.unknown-layout", "dump.unverified-file", "crash.signal"}
ABSENCE |= {"hang.timeout"}


def check_refusal(result, path):
    assert (result.returncode, result.stdout) == (2, "")
    assert path.name in result.stderr
    assert len(result.stderr.split(path.name)[-1].split()) >= 2, "no cause is given"


@pytest.mark.parametrize(
    "content",
    [b"", b"\x7fELF", b"just some text\n" * 100, bytes(8192), random.Random(1).randbytes(8192), b"\x28\xb5\x2f\xfdxx"],
    ids=["empty", "magic-only", "text", "zeros", "noise", "broken-zstd"],
)
def test_file_that_is_no_core(content, rtdump, tmp_path):
    path = tmp_path / "suspect"
    path.write_bytes(content)
    check_refusal(rtdump.run(path), path)


def test_missing_file_folder_and_executable(rtdump, tmp_path):
    for path in (tmp_path / "absent", tmp_path, rtdump.path):
        check_refusal(rtdump.run(path), path)


@pytest.mark.parametrize("arguments", [[], ["--no-such-option", "core"], ["core", "--log"]])
def test_wrong_usage(arguments, rtdump):
    result = rtdump.run(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr


@pytest.mark.parametrize("version", LATEST)
@pytest.mark.parametrize("producer", ["heap", "kernel"])
def test_cut_file_gives_what_survives_and_blames_nothing(dumps, version, producer, rtdump, tmp_path):
    dump = dumps.together(version, "idle", ["heap", "kernel"])[producer]
    cut = shutil.copy(dump.core, tmp_path / "cut")
    for percent in (99, 90, 70, 50, 30, 10):
        os.truncate(cut, dump.core.stat().st_size * percent // 100)
        report = rtdump.report(cut)
        assert report["dump"]["truncated"]
        assert report.finding("dump.truncated")["severity"] == "warning"
        blame = [finding for finding in report["findings"] if finding["id"] not in ABSENCE]
        assert not blame, f"at {percent} %: {summary(blame)}"
        assert report.thread(dump.thread("p-invoke")["os_id"])["frames"]
    for size in (4096, 1000, 64, 63):
        os.truncate(cut, size)
        result = rtdump.run("--json", cut)
        if result.returncode == 2:
            check_refusal(result, cut)
        else:
            assert json.loads(result.stdout)["dump"]["truncated"]


@pytest.mark.parametrize("version", LATEST)
def test_file_cut_before_the_runtimes_globals_still_names_the_orphan(dumps, version, rtdump, tmp_path):
    dump = dumps.get(version, "orphan", "kernel")
    cut = shutil.copy(dump.core, tmp_path / "cut")
    os.truncate(cut, first_offset_of(cut, "libcoreclr.so"))
    report = rtdump.report(cut)
    assert "found by their shape" in "".join(report.finding("dump.truncated")["details"])
    check_findings(report, dump)
    orphan = report.thread(report.finding("thread.orphan")["threads"][0])
    assert "Ledger.Invoice.Post(System.Action)" in managed_names(orphan)


def first_offset_of(core, library):
    """Where the library's first page lies in the core, by elfutils."""
    listing = run_tool("eu-readelf", "--notes", "--program-headers", core)
    start = re.search(rf"^ *([0-9a-f]+)-[0-9a-f]+ .*/{re.escape(library)}$", listing, re.MULTILINE)[1]
    return int(re.search(rf"LOAD +(0x[0-9a-f]+) 0x0*{start} ", listing)[1], 16)


@pytest.mark.parametrize("version", LATEST)
def test_scribbled_dump_neither_crashes_nor_hangs(dumps, version, rtdump, tmp_path):
    """Swaps ever more pointers for one another, which makes cycles and objects of the wrong kind."""
    content = bytearray(dumps.get(version, "unhandled-main", "heap").core.read_bytes())
    words = memoryview(content).cast("Q")
    pointers = [index for index, word in enumerate(words) if 1 << 46 <= word < 1 << 47]
    chance = random.Random(version)
    for count in (100, 300, 1000, 3000, 10_000, 30_000):
        for victim in chance.sample(range(1, len(pointers)), count):
            words[pointers[victim]] = chance.choice([words[pointers[victim - 1]], words[chance.choice(pointers)], 0])
        (tmp_path / "core").write_bytes(content)
        result = rtdump.run("--json", tmp_path / "core")
        assert result.stderr if result.returncode == 2 else json.loads(result.stdout)["schema_version"] == 1


NATIVE_PROGRAM = """
#include <pthread.h>
#include <unistd.h>
static pthread_barrier_t started;
static void *idle(void *unused) { pthread_barrier_wait(&started); for (;;) pause(); return unused; }
static void stumble(int *pointer) { *pointer = 1; }
int main(void)
{
    pthread_t thread;
    pthread_barrier_init(&started, 0, 2);
    pthread_create(&thread, 0, idle, 0);
    pthread_barrier_wait(&started);
    stumble((int *)0x40);
}
"""


def test_core_of_a_program_without_dotnet(rtdump, tmp_path):
    require("kernel")
    subprocess.run(
        ["cc", "-pthread", "-xc", "-", "-o", tmp_path / "plain"], input=NATIVE_PROGRAM, text=True, check=True
    )
    subprocess.run(["sh", "-c", 'ulimit -c "$(ulimit -Hc)"; exec ./plain'], cwd=tmp_path, env={}, check=False)
    (core,) = (path for path in tmp_path.iterdir() if path.name != "plain")
    report = rtdump.report(core)
    assert report["runtime"] is None
    assert [finding["id"] for finding in report["findings"]] == ["crash.signal"]
    assert (report["crash"]["signal"], report["crash"]["fault_address"]) == ("SIGSEGV", "0x40")
    assert native_names(report.thread(report["crash"]["os_id"]))[:2] == ["stumble", "main"]
    assert sum("idle" in native_names(thread) for thread in report["threads"]) == 1
    assert len(report["threads"]) == 2


def dump_from_private_copy(version, producer, parent):
    """A dump whose runtime and program lie below parent/container, where a test may remove or replace them."""
    launch = Launch.of(version, "idle")
    runtime = cache.Runtime(version, parent / "container" / "dotnet")
    shutil.copytree(launch.runtime.root, runtime.root)
    app = shutil.copytree(launch.app, parent / "container" / "app")
    make_dumps(Launch(runtime, app, launch.scenario), {producer: parent / producer})
    return Dump(parent / producer, producer), runtime


def test_dump_that_has_left_its_container(every_build, tmp_path):
    dump, _ = dump_from_private_copy(LATEST[-1], "heap", tmp_path)
    shutil.rmtree(tmp_path / "container")
    for rtdump in every_build:
        report = rtdump.report(dump.core)
        check_report(report, dump)
        assert "libcoreclr.so" in json.dumps(report.findings("dump.missing-file"))


def test_another_runtime_at_the_recorded_path_gives_no_wrong_name(every_build, tmp_path):
    dump, runtime = dump_from_private_copy("10.0.12", "kernel", tmp_path)
    right = every_build[0].report(dump.core)
    shutil.rmtree(runtime.framework)
    runtime.framework.symlink_to(cache.runtime("10.0.0").framework)
    for rtdump in every_build:
        report = rtdump.report(dump.core)
        assert "libcoreclr.so" in json.dumps(report.findings("dump.wrong-file"))
        assert {finding["id"] for finding in report.errors} <= {"hang.timeout", "crash.signal"}
        for thread in report["threads"]:
            # Without metadata a method is given by its token, which has no parameter list.
            named = {name for name in managed_names(thread) if name and name.endswith(")")}
            assert named <= set(managed_names(right.thread(thread["os_id"])))
