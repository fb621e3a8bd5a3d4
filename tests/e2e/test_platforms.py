"""The same findings on old and new runtimes, on musl and arm64, and in applications that bring their runtime."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from dumpmaker.deployments import ARM64_LIBRARIES
from dumpmaker.errors import Unavailable
from dumpmaker.process import Launch, Process
from dumpmaker.producers import GCORE_SETTINGS
from harness.expect import check_exception, check_findings, check_frames, check_report, managed_names
from harness.store import Dump
from harness.tools import run_tool

OLD = ["3.1.32", "5.0.17", "6.0.36", "7.0.20"]
platforms = pytest.mark.parametrize("platform", [*OLD, "11.0.0", "10-single-file", "10.0.12-musl", "10.0.12-arm64"])


def checked_report(rtdump, dump, platform):
    """An emulated process names its libraries as if they lay in the root."""
    report = rtdump.report(dump.core, *(["--search", ARM64_LIBRARIES] if platform.endswith("-arm64") else []))
    check_report(report, dump)
    assert report["runtime"]["version"].split(".")[0] == platform.replace("-", ".").split(".")[0]
    assert not report.findings("dump.unknown-layout", "dump.missing-file", "dump.wrong-file")
    return report


@pytest.mark.parametrize(
    "platform, producer",
    [
        *((version, "kernel") for version in OLD),
        *((version, "gcore") for version in [*OLD, "11.0.0"]),
        ("7.0.20", "mini"),
        ("9.0.23-musl", "heap"),
        ("9.0.23-musl", "kernel"),
        ("11.0.0", "heap"),
        ("10.0.12-self-contained", "heap"),
        ("10-single-file", "full"),
        ("10.0.12-musl", "heap"),
        ("8.0.34-musl", "kernel"),
        ("11.0.0-musl", "kernel"),
        *((f"{version}-arm64", "kernel") for version in ("7.0.20", "8.0.31", "9.0.23", "10.0.12", "11.0.0")),
    ],
)
def test_stacks_of_every_shape(dumps, platform, producer, rtdump):
    checked_report(rtdump, dumps.get(platform, "stacks", producer), platform)


@platforms
@pytest.mark.parametrize("scenario", ["chunk-other-type", "orphan", "precode-wrong-target"])
def test_damage_leads_the_report(dumps, platform, scenario, rtdump):
    dump = dumps.get(platform, scenario, "kernel")
    report = checked_report(rtdump, dump, platform)
    assert report["findings"][0]["id"] == dump.answers["findings"][0]["id"]


@pytest.mark.parametrize("scenario", ["precode-wrong-method", "precode-reset"])
def test_precodes_that_are_patched_in_place(dumps, scenario, rtdump):
    checked_report(rtdump, dumps.get("6.0.36", scenario, "kernel"), "6.0.36")


@pytest.mark.parametrize("platform", ["3.1.32", "11.0.0", "10.0.12-musl"])
def test_monitor_deadlock(dumps, platform, rtdump):
    checked_report(rtdump, dumps.get(platform, "deadlock-two-locks", "kernel"), platform)


@platforms
def test_unhandled_exception(dumps, platform, rtdump):
    # Up to .NET 5 a worker catches its exception and throws it again, so the frames of the throw are gone.
    scenario = "unhandled-main" if platform in OLD[:2] else "unhandled-null"
    dump = dumps.get(platform, scenario, "heap" if platform in OLD else "kernel")
    report = checked_report(rtdump, dump, platform)
    crasher = dump.thread("crasher")
    assert report["crash"]["os_id"] == crasher["os_id"]
    check_exception(report.thread(crasher["os_id"])["exception"], crasher["exception"])


@platforms
def test_native_fault(dumps, platform, rtdump):
    dump = dumps.get(platform, "native-fault", "heap" if platform in OLD else "kernel")
    report = checked_report(rtdump, dump, platform)
    expected = dump.answers["crash"]
    assert (report["crash"]["os_id"], report["crash"]["signal"]) == (expected["os_id"], "SIGSEGV")
    # qemu writes no siginfo.
    assert report["crash"]["fault_address"] == (None if platform.endswith("-arm64") else expected["fault_address"])
    assert "store_through" in report.finding("crash.signal")["message"]


@platforms
def test_no_false_alarm(dumps, platform, rtdump):
    emulated = platform.endswith("-arm64")
    # qemu does not stop the other threads while it writes a core, so its process must be at rest.
    dump = dumps.get(platform, "stacks" if emulated else "churn-everything", "heap" if platform in OLD else "kernel")
    report = checked_report(rtdump, dump, platform)
    assert (report["crash"] is None) == (dump.producer == "heap")
    examined = {check["id"]: check["examined"] for check in report["checks"]}
    assert min(examined["types"], examined["chunks"], examined["precodes"]) > 200


def test_gcore_from_outside_a_pid_namespace(every_build, tmp_path):
    isolate = ["unshare", "--user", "--map-root-user", "--pid", "--fork", "--mount-proc", "--kill-child"]
    try:
        run_tool(*isolate, "true")
    except subprocess.CalledProcessError as error:
        raise Unavailable(f"there are no pid namespaces: {error.stderr}") from error
    launch = Launch.of("10.0.12", "stacks", {**GCORE_SETTINGS, "DOTNET_EnableDiagnostics": "0"})
    settings = map("=".join, launch.environment.items())
    with (tmp_path / "console.log").open("wb") as log:
        command = ["prlimit", "--stack=1048576", *isolate, "env", "-i", *settings, *launch.command]
        outer = subprocess.Popen(command, cwd=tmp_path, stdout=log, stderr=log)
    try:
        Process(launch, tmp_path, outer).wait_until_ready()
        pid = int(Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text())
        run_tool("gcore", "-o", "core", str(pid), cwd=tmp_path)
    finally:
        os.kill(outer.pid, signal.SIGKILL)
        outer.wait()
    dump = Dump(tmp_path, "gcore")
    (tmp_path / f"core.{pid}").rename(dump.core)
    assert dump.answers["pid"] == 1
    for rtdump in every_build:
        report = rtdump.report(dump.core)
        check_findings(report, dump)
        by_address = {thread["address"]: thread for thread in report["threads"]}
        for witness in dump.answers["threads"]:
            check_frames(witness["frames"], managed_names(by_address[witness["address"]]), witness["role"])
