"""`rtdump collect` and `rtdump run` on a C program that prints its own facts, and on real .NET."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from dumpmaker.cache import LATEST
from dumpmaker.process import Launch, start
from harness.expect import check_finding, check_report
from harness.own_cores import MARK, VICTIM, execute, facts, gdb, no_kernel_core, note, stacks

QUIET = {"DOTNET_EnableDiagnostics": "0"}


@contextlib.contextmanager
def waiting(*command):
    """A process that has said "ready", and its facts."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, preexec_fn=no_kernel_core, **pipes) as child:
        try:
            said = ""
            while not said.endswith("ready\n"):
                line = child.stdout.readline()
                assert line, said
                said += line
            yield child, facts(said)
        finally:
            child.kill()


def assert_goes_on(child):
    child.stdin.write("still here\n")
    child.stdin.flush()
    assert child.stdout.readline() == "still here\n"


def await_state(pid, states):
    deadline = time.monotonic() + 60
    while Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] not in states:
        assert time.monotonic() < deadline
        time.sleep(0.001)


def answered(folder):
    return SimpleNamespace(answers=json.loads((folder / "answers.json").read_text()), producer="rtdump")


@pytest.mark.parametrize("scenario", ["wait", "churn", "no-main-thread"])
def test_collect_lets_the_process_go_on(rtdump, tmp_path, scenario):
    with waiting(VICTIM, scenario) as (child, said):
        result = rtdump.run("collect", child.pid, "-o", tmp_path / "core")
        assert result.returncode == 0, result.stderr
        assert_goes_on(child)
    assert "bystander" in stacks(tmp_path / "core")[said["bystander"][0]]
    assert (note(tmp_path / "core")["pid"], note(tmp_path / "core")["signal"]) == (child.pid, 0)


def test_memory_is_sparse_and_absent_is_not_zero(rtdump, tmp_path):
    core = tmp_path / "core"
    with waiting(VICTIM, "odd-mappings") as (child, said):
        assert rtdump.run("collect", child.pid, "-o", core).returncode == 0
    text = gdb(core, *[f"x/gx {said[name][0]}" for name in ("sparse-start", "sparse-end", "in-file", "secret")])
    assert text.count(f"{MARK:#x}") == 3
    loads = [line.split() for line in execute("eu-readelf", "-l", core).stdout.splitlines() if "LOAD" in line]
    assert [load[4:6] for load in loads if int(load[2], 16) == said["in-file"][0]] == [["0x001000", "0x004000"]]
    assert core.stat().st_blocks * 512 < core.stat().st_size < 200 << 20


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_interrupted_collect_leaves_the_process_running_and_no_file(rtdump, tmp_path, number):
    with waiting(VICTIM, "large") as (child, _):
        with subprocess.Popen([rtdump.path, "collect", str(child.pid), "-o", tmp_path / "core"]) as collector:
            await_state(child.pid, "t")
            collector.send_signal(number)
        assert collector.returncode == -number
        assert_goes_on(child)
    assert list(tmp_path.iterdir()) == []


def test_collect_explains_a_refusal(rtdump, tmp_path):
    with waiting(rtdump.path, "run", "-o", tmp_path / "other", VICTIM, "wait") as (tracer, said):
        result = rtdump.run("collect", said["pid"][0], "-o", tmp_path / "core")
    assert result.returncode == 2
    assert f"Process {tracer.pid} is tracing it already" in result.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("collect 12x -o core", "not a process id"),
        ("collect 2147483647 -o core", "No such process"),
        ("run true", "needs -o FILE"),
        ("run -o core --timeout soon true", "--timeout takes"),
        ("run -o missing/core touch ran", "No such file or directory"),
        ("run -o . touch ran", "not a regular file"),
    ],
)
def test_wrong_usage(rtdump, tmp_path, arguments, complaint):
    result = rtdump.run(*arguments.split(), cwd=tmp_path)
    assert (result.returncode, list(tmp_path.iterdir())) == (2, [])
    assert complaint in result.stderr


@pytest.mark.parametrize("command", ["collect", "run"])
def test_the_note_tells_spinning_from_waiting(rtdump, tmp_path, command):
    core = tmp_path / "core"
    runner = [rtdump.path, "run", "-o", core, "--timeout", "3"] if command == "run" else []
    with waiting(*runner, VICTIM, "spin") as (child, _):
        assert child.wait(60) if runner else rtdump.run("collect", child.pid, "-o", core).returncode == 0
    stored = note(core)
    assert (stored["reason"], stored["time_limit_ms"]) == ((4, 3000) if runner else (3, 0))
    spinner, waiter = stored["activity"]["spinner"], stored["activity"]["victim"]
    assert (spinner["state"], spinner["recent_sleeps"], waiter["state"]) == (b"R", 0, b"S")
    assert spinner["cpu_ms"] >= 30 + spinner["recent_cpu_ms"] and waiter["recent_cpu_ms"] <= 10
    assert stored["watched_ms"] >= 150


@pytest.mark.parametrize("children", [[], ["--children"]])
def test_a_timeout_dumps_the_program_and_not_its_pipeline(rtdump, tmp_path, children):
    script = ["sh", "-c", "sleep 60 | tee log | cat"]
    result = rtdump.run("run", "-o", "core", "--timeout", "2", *children, *script, cwd=tmp_path)
    assert result.returncode == 128 + signal.SIGKILL
    assert list(note(tmp_path / "core")["threads"].values()) == ["sleep"]


def test_a_timeout_dumps_dotnet_among_younger_processes(every_build, tmp_path):
    launch = Launch.of(LATEST[-1], "idle", QUIET)
    script = ["sh", "-c", '("$@"; true) <&3 | { cat & sleep 1; sleep 60; }', "sh", *launch.command]
    command = [every_build[-1].path, "run", "-o", tmp_path / "core", "--timeout", "8", "--children", *script]
    shell = ["sh", "-c", 'exec "$@" 3<&0', "sh", *command]
    with subprocess.Popen(shell, cwd=tmp_path, env=launch.environment, stdin=subprocess.PIPE) as runner:
        assert runner.wait(120) == 128 + signal.SIGKILL
    assert ".NET Finalizer" in note(tmp_path / "core")["threads"].values()
    (tmp_path / "core").unlink()


# Real-time signals queue, so none is merged with its copy. The last of them ends the count.
COUNTER = """
import os, select, signal
reader, writer = os.pipe()
os.set_blocking(writer, False)
signal.set_wakeup_fd(writer)
for number in (signal.SIGTERM, signal.SIGRTMIN, signal.SIGRTMAX):
    signal.signal(number, lambda *_: None)
while True:
    print("ready", flush=True)
    seen = []
    while (number := os.read(reader, 1)[0]) != signal.SIGRTMAX:
        seen.append(number)
    print(len(seen + list(os.read(reader, 9) if select.select([reader], [], [], 0.05)[0] else [])), flush=True)
"""


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGRTMIN])
def test_a_signal_to_the_process_group_arrives_once(rtdump, tmp_path, number):
    with waiting("setsid", rtdump.path, "run", "-o", tmp_path / "core", sys.executable, "-c", COUNTER) as (runner, _):
        for _ in range(8):
            os.killpg(runner.pid, number)
            runner.send_signal(signal.SIGRTMAX)
            assert (runner.stdout.readline(), runner.stdout.readline()) == ("1\n", "ready\n")


def test_run_passes_on_input_output_and_status(rtdump, tmp_path):
    result = rtdump.run("run", "-o", tmp_path / "core", "--", "sh", "-c", "cat; echo no >&2; exit 7", input="yes")
    assert (result.returncode, result.stdout, result.stderr) == (7, "yes", "no\n")
    assert rtdump.run("run", "-o", tmp_path / "core", tmp_path / "absent").returncode == 127
    assert list(tmp_path.iterdir()) == []


def test_run_passes_on_signals(rtdump, tmp_path):
    with waiting(rtdump.path, "run", "-o", tmp_path / "core", VICTIM, "wait") as (runner, said):
        os.kill(said["pid"][0], signal.SIGSTOP)
        await_state(said["pid"][0], "tT")
        runner.send_signal(signal.SIGCONT)
        assert_goes_on(runner)
        runner.terminate()
        assert runner.wait(60) == 128 + signal.SIGTERM
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("wrapper", [[], ["--children", "sh", "-c", '"$@"; exit $?', "sh"]], ids=["direct", "script"])
def test_run_dumps_a_crash_and_a_hang(rtdump, tmp_path, wrapper):
    core = tmp_path / "core"
    result = rtdump.run("run", "-o", core, *wrapper, VICTIM, "fault", preexec_fn=no_kernel_core)
    assert result.returncode == 128 + signal.SIGSEGV
    [tid] = facts(result.stdout)["failing"]
    assert stacks(core)[tid][0] == "fault"
    assert (
        rtdump.report(core)["crash"].items() >= {"os_id": tid, "signal": "SIGSEGV", "fault_address": "0x1234"}.items()
    )
    with waiting(rtdump.path, "run", "-o", core, "--timeout", "3s", *wrapper, VICTIM, "wait") as (runner, said):
        assert runner.wait(60) == 128 + signal.SIGKILL
    assert (note(core)["pid"], note(core)["reason"]) == (said["pid"][0], 4)


@pytest.mark.parametrize(("version", "container"), [*((version, "elf") for version in LATEST), (LATEST[-1], "macho")])
def test_collected_dotnet_needs_no_files(every_build, tmp_path, version, container):
    core = tmp_path / "core"
    with start(Launch.of(version, "stacks"), tmp_path) as process:
        process.wait_until_ready()
        result = every_build[0].run("collect", process.pid, "--format", container, "-o", core)
        assert result.returncode == 0, result.stderr
    report = every_build[-1].report(core, "--no-files")
    core.unlink()
    check_report(report, answered(tmp_path))
    assert (report["dump"]["format"], report["runtime"]["version"]) == (container, version)
    assert report["runtime"]["layout"] == ("builtin" if version.startswith("8.") else "descriptor")
    # A native library's full symbol table is never mapped, so only assemblies can be whole.
    assert ".dll" not in json.dumps(report["findings"])


def run_dotnet(rtdump, folder, scenario, ending=None):
    launch = Launch.of(LATEST[-1], scenario, QUIET)
    command = [rtdump.path, "run", "-o", folder / "core", "--", *launch.command]
    options = {"cwd": folder, "env": launch.environment, "preexec_fn": no_kernel_core}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as runner:
        try:
            if ending:
                assert "ready\n" in runner.stdout
                runner.send_signal(ending)
            return runner.wait(120)
        finally:
            runner.kill()


@pytest.mark.parametrize("attempt", range(5))
def test_run_captures_a_bit_flipped_chunk(every_build, tmp_path, attempt):
    """The runtime's own threads may fault on the damage before our signal comes."""
    status = run_dotnet(every_build[0], tmp_path, "chunk-bit-flip", signal.SIGABRT)
    assert status - 128 == note(tmp_path / "core")["signal"]
    report = every_build[-1].report(tmp_path / "core", "--no-files")
    (tmp_path / "core").unlink()
    check_finding(report, answered(tmp_path).answers["findings"][0])


@pytest.mark.parametrize("scenario", ["unhandled-null", "native-fault", "stack-overflow"])
def test_run_dumps_the_fatal_signal_and_not_a_handled_one(every_build, tmp_path, scenario):
    """unhandled-null first takes a SIGSEGV that the runtime turns into an exception, and then aborts."""
    status = run_dotnet(every_build[0], tmp_path, scenario)
    assert status - 128 == note(tmp_path / "core")["signal"]
    assert status - 128 == (signal.SIGSEGV if scenario == "native-fault" else signal.SIGABRT)
    report = every_build[-1].report(tmp_path / "core", "--no-files")
    (tmp_path / "core").unlink()
    check_report(report, answered(tmp_path))
