"""The embeddable library, held to what the process printed and to what gdb, eu-stack and lldb read."""

import os
import re
import resource
import signal
import stat
from pathlib import Path

import pytest

from harness.own_cores import BUILD, MARK, VICTIM, execute, facts, gdb, lldb, no_kernel_core, note, stacks

PROLOGUE = ["rtdump_assert_failed", "fail_assert"]


def crash(folder, scenario, *arguments, before=(), dies_of=signal.SIGABRT, **options):
    result = execute(*before, VICTIM, scenario, "core.%p", *arguments, cwd=folder, **options)
    assert result.returncode == -dies_of, result.stderr
    said = facts(result.stdout)
    core = folder / f"core.{said['pid'][0]}"
    assert list(folder.iterdir()) == [core], result.stderr
    return core, said, result.stderr


def limited(kind, limits):
    def apply():
        no_kernel_core()
        resource.setrlimit(kind, limits)

    return apply


def test_assert_prints_coreclr_text_and_is_recorded(tmp_path):
    core, said, log = crash(tmp_path, "assert")
    [pid], [tid], [bystander] = said["pid"], said["failing"], said["bystander"]
    recorded = note(core)
    [(asserted, expression, file, line)] = recorded["asserts"]
    assert (recorded["pid"], recorded["thread"], asserted, expression) == (pid, tid, tid, "never == 1")
    assert "RTDUMP_ASSERT(never == 1)" in Path(file).read_text().splitlines()[line - 1]
    assert recorded["threads"] == {tid: "victim", pid: "victim", bystander: "bystander"}
    header = f"Assert failure(PID {pid} [0x{pid:08x}], Thread: {tid} [0x{tid:04x}]): never == 1"
    assert f"{header}\n    File: {file}:{line}\n    Image: {VICTIM}\n" in log
    assert re.search(r"#0 +0x\w+ victim!fail_assert \+ 0x", log)
    assert stat.S_IMODE(core.stat().st_mode) == 0o600


def test_gdb_and_eu_stack_read_threads_and_registers(tmp_path):
    core, said, _ = crash(tmp_path, "assert")
    found = stacks(core)
    assert list(found) == said["failing"] + said["pid"] + said["bystander"]
    assert found[said["failing"][0]][:2] == PROLOGUE
    assert "bystander" in found[said["bystander"][0]]
    assert "main" in found[said["pid"][0]]
    text = gdb(core, "bt", "thread 3", "frame function bystander", "p/x $r14")
    assert "terminated with signal SIGABRT" in text
    assert re.search(r"#1 .* fail_assert ", text)
    assert f"= {MARK:#x}" in text


def test_lldb_reads_mach_o_threads_and_registers(tmp_path):
    core, said, _ = crash(tmp_path, "fault", "macho", dies_of=signal.SIGSEGV)
    assert core.read_bytes()[:4] == b"\xcf\xfa\xed\xfe"
    text = lldb(core, "thread list", "register read rip", "memory read -f x -s 8 -c 1 $rsp", "t 3", "register read r14")
    tids = [int(tid, 0) for tid in re.findall(r"thread #\d+: tid = (\w+)", text)]
    assert tids == said["failing"] + said["pid"] + said["bystander"]
    assert f"r14 = {MARK:#018x}" in text
    assert re.search(r"^0x\w+: 0x\w{16}$", text, re.MULTILINE)
    assert (note(core)["signal"], note(core)["address"]) == (signal.SIGSEGV, 0x1234)


def test_fault_is_dumped_at_the_faulting_instruction(tmp_path):
    core, said, log = crash(tmp_path, "fault", dies_of=signal.SIGSEGV)
    assert stacks(core)[said["failing"][0]][0] == "fault"
    assert "= (void *) 0x1234" in gdb(core, "p $_siginfo._sifields._sigfault.si_addr")
    assert "victim!fault + " in log


def test_simultaneous_asserts_share_one_core(tmp_path):
    core, said, log = crash(tmp_path, "many")
    assert len(said["failing"]) == log.count("Assert failure(") == 40
    assert sorted(entry[0] for entry in note(core)["asserts"]) == sorted(said["failing"])
    found = stacks(core)
    assert all(found[tid][:2] == PROLOGUE for tid in said["failing"])


@pytest.mark.parametrize(
    ("scenario", "dies_of", "function"),
    [
        ("smashed-heap", signal.SIGABRT, "smash_heap"),
        ("exhausted-stack", signal.SIGABRT, "recurse"),
        ("overflow", signal.SIGSEGV, "recurse"),
        ("overflow-main", signal.SIGSEGV, "recurse"),
    ],
)
def test_damaged_process_is_dumped(tmp_path, scenario, dies_of, function):
    small_stacks = limited(resource.RLIMIT_STACK, (1 << 20, 1 << 20))
    core, said, _ = crash(tmp_path, scenario, dies_of=dies_of, preexec_fn=small_stacks)
    assert note(core)["thread"] == said["failing"][0]
    assert function in stacks(core)[said["failing"][0]][:2]


@pytest.mark.parametrize(
    ("scenario", "kind", "limits"),
    [
        ("no-descriptors", resource.RLIMIT_NOFILE, (64, 64)),
        ("assert", resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY)),
    ],
)
def test_limits_do_not_stop_the_core(tmp_path, scenario, kind, limits):
    core, said, _ = crash(tmp_path, scenario, preexec_fn=limited(kind, limits))
    assert stacks(core)[said["failing"][0]][:2] == PROLOGUE


@pytest.mark.parametrize("environment", [{"VICTIM_TAKES_SIGNALS": "1"}, {}], ids=["answers", "blocks-signals"])
def test_core_is_written_under_a_debugger(tmp_path, environment):
    """The library cannot trace a process that gdb traces."""
    arguments = ["-nx", "-batch", "-iex", "set debuginfod enabled off", "-ex", "run assert core >facts"]
    execute("gdb", *arguments, VICTIM, cwd=tmp_path, env={**os.environ, **environment})
    said = facts((tmp_path / "facts").read_text())
    found = stacks(tmp_path / "core")
    assert found[said["failing"][0]][:2] == PROLOGUE
    assert "bystander" in found[said["bystander"][0]]


def test_full_disk_gives_a_message_and_the_original_abort(tmp_path):
    isolated = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    if execute(*isolated, f"mount -t tmpfs none {tmp_path}").returncode != 0:
        pytest.skip("cannot mount a small file system")
    script = f'mount -t tmpfs -o size=64k none {tmp_path} && {VICTIM} assert {tmp_path}/core; echo "status $?"'
    result = execute(*isolated, f"{script}; ls -A {tmp_path}")
    assert result.stdout.endswith(f"status {128 + signal.SIGABRT}\n")
    assert f"no core was written: cannot write {tmp_path}/core: No space left on device" in result.stderr


def test_installed_library_serves_a_cxx_host(tmp_path):
    prefix = tmp_path / "prefix"
    assert execute("cmake", "--install", BUILD / "runtime", "--prefix", prefix).returncode == 0
    [description] = prefix.glob("**/rtdump-crash.pc")
    flags = execute("pkg-config", "--cflags", "--libs", description).stdout.split()
    (tmp_path / "host.cpp").write_text(
        '#include <rtdump/crash.h>\nint main() { rtdump_crash_init("core", 0);'
        " try { throw 7; } catch (int thrown) { RTDUMP_ASSERT(thrown != 7); } }"
    )
    built = execute("g++", "host.cpp", *flags, f"-Wl,-rpath,{description.parent.parent}", cwd=tmp_path)
    assert built.returncode == 0, built.stderr
    assert "libunwind" not in execute("ldd", tmp_path / "a.out").stdout
    assert execute(tmp_path / "a.out", cwd=tmp_path).returncode == -signal.SIGABRT
    assert note(tmp_path / "core")["asserts"][0][1:] == ("thrown != 7", "host.cpp", 2)
