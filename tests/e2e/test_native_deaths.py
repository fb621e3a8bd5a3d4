"""Deaths in native code are named from the dump alone. The right words are those that the process printed."""

import re

import pytest

from harness.commands import as_json
from harness.damage import Patient
from harness.deaths import RELEASES, alone, spread


def cases(scenarios, **options):
    return pytest.mark.parametrize("version, scenario, producer", spread(scenarios, **options))


@pytest.fixture
def dump(dumps, version, scenario, producer):
    return dumps.get(version, scenario, producer)


@pytest.fixture
def report(rtdump, dump, tmp_path):
    return alone(rtdump, dump, tmp_path)


def lead(report, dump, name):
    finding = report["findings"][0]
    assert (finding["id"], finding["threads"]) == (name, [dump.thread("crasher")["os_id"]])
    return finding["evidence"]


CALLERS = {"double-free": "fixture_free_twice", "free-inside": "fixture_free_inside", "double-free-managed": ".Close("}


@cases(CALLERS, producers=["kernel", "heap", "kernel", "mini"])
def test_allocator_in_its_own_words(report, dump, scenario):
    evidence = lead(report, dump, "crash.native-heap")
    assert evidence["message"] == dump.log.read_text().splitlines()[0]
    assert CALLERS[scenario] in report["signature"]
    assert report.errors[1]["id"] == "crash.signal"


@cases(["free-wild"])
def test_fault_inside_the_allocator(report, dump):
    assert lead(report, dump, "crash.native-heap")["function"] == "fixture_free_wild"


@cases(["cpp-out-of-range", "cpp-runtime-error", "cpp-bad-alloc"])
def test_cpp_exception(report, dump):
    evidence = lead(report, dump, "crash.cpp-exception")
    printed = re.search(r"instance of '(.*)'\n +what\(\): +(.*)", dump.log.read_text())
    assert (evidence["type"], evidence["what"], evidence["function"]) == (*printed.groups(), "throw_with")


SMASHED = {
    "smash-text": ("return address", "fixture_smash_with_text", "0x4141414141414141"),
    "smash-zeros": ("return address", "NativeDeaths", "0x0"),
    "smash-protector": ("cookie", "fixture_smash_cookie", None),
    "smash-stackalloc": ("GS cookie", "NativeDeaths.Format(", "0x4141414141414141"),
    "smash-span": ("GS cookie", "NativeDeaths.Encode(", "0x4343434343434343"),
}


@cases(SMASHED)
def test_smashed_stack(report, dump, scenario):
    evidence = lead(report, dump, "crash.stack-smashed")
    overwritten, victim, found = SMASHED[scenario]
    assert evidence["overwritten"] == overwritten
    assert victim in report["signature"]
    assert evidence["found"] == found


JUMPS = {"jump-null": "fixture_fire", "jump-data": "fixture_call_data", "jump-unmapped": "NativeDeaths.Dispatch("}


@cases(JUMPS)
def test_jump_to_nowhere_names_its_caller(report, dump, scenario):
    assert JUMPS[scenario] in lead(report, dump, "crash.signal")["function"]
    assert report["signature"].endswith(" | wild jump")


@cases(["foreign-handler"])
def test_handler_that_keeps_a_fault_from_the_runtime(report, dump):
    lead(report, dump, "crash.signal")
    assert "the signal handler abort_in_handler of libfixture.so" in "".join(report["findings"][0]["details"])
    assert report["signature"].endswith(" | handler in libfixture.so")


@cases(["collected-tick", "collected-progress", "collected-tick-main"])
def test_collected_delegate(report, dump):
    evidence = lead(report, dump, "crash.collected-delegate")
    assert f"!{evidence['type']}::Invoke" in dump.log.read_text()
    assert evidence["function"] == "fixture_fire"
    assert report["signature"] == f"crash.collected-delegate | {evidence['type']}"


@cases(["truncated-managed", "truncated-native", "truncated-copy"])
def test_mapped_file_that_shrank(report, dump):
    evidence = lead(report, dump, "crash.mapped-file")
    assert evidence["path"] == str(dump.folder / "rates.bin")
    assert 8192 <= evidence["offset"] < 8192 + 4096
    assert report["signature"] == "crash.mapped-file | rates.bin"


@cases(["signalled-idle", "signalled-busy"], producers=["heap", "mini"])
def test_signal_from_another_process(report, dump):
    sender = int(re.search(r"sender (\d+)", dump.log.read_text())[1])
    assert report["crash"]["sender"] == report.finding("crash.signal")["evidence"]["sender"] == sender
    assert [finding["id"] for finding in report.errors if finding["id"].startswith("crash.")] == ["crash.signal"]


STUCK = {
    "stuck-after-abort": "crash.native-heap",
    "stuck-after-assert": "crash.assert",
    "stuck-after-fault": "crash.signal",
}


@cases(STUCK, producers=["heap"])
def test_crash_handler_that_hangs(report, dump, scenario):
    assert report["findings"][0]["id"] == STUCK[scenario]
    stuck = report.finding("crash.signal")
    assert (stuck["evidence"]["handler_hangs"], stuck["threads"]) == (True, [dump.thread("crasher")["os_id"]])


@cases(["c-assert"])
def test_c_assert(report, dump):
    evidence = lead(report, dump, "crash.assert")
    assert f"{evidence['file']}:{evidence['line']}: " in dump.log.read_text()
    assert f"`{evidence['expression']}' failed" in dump.log.read_text()


@pytest.mark.parametrize("scenario", ["native-fault", "access-violation"])
def test_register_that_held_the_bad_address(dumps, scenario, rtdump):
    evidence = rtdump.report(dumps.get(RELEASES[2], scenario).core).errors[0]["evidence"]
    assert evidence["register_value"] == evidence["fault_address"]
    assert f"[{evidence['register']}]" in evidence["instruction"]


def test_one_cause_has_one_signature_on_any_thread_and_release(dumps, rtdump):
    runs = [(RELEASES[0], "double-free"), (RELEASES[-1], "double-free-main"), (RELEASES[1], "free-inside")]
    first, second, other = (rtdump.report(dumps.get(*run, "kernel").core)["signature"] for run in runs)
    assert first == second != other


@pytest.mark.parametrize(
    "scenario, cause",
    [("double-free", "native-heap"), ("smash-protector", "stack-smashed"), ("cpp-out-of-range", "cpp-exception")],
)
def test_deaths_on_musl(dumps, scenario, cause, rtdump):
    dump = dumps.get("10.0.12-musl", scenario, "kernel")
    lead(rtdump.report(dump.core), dump, f"crash.{cause}")


@pytest.mark.parametrize("version", ["8.0.0", RELEASES[2]])
def test_mini_dump_that_lacks_the_faulting_stack_says_so(dumps, version, rtdump, tmp_path):
    """createdump of 8.0.0 saves that page only when the addresses happen to fall well, so the file is asked."""
    core = dumps.get(version, "fault-far-down", "mini").core
    report = rtdump.report(core)
    names = [frame["name"] for frame in report.thread(report["crash"]["os_id"])["frames"]]
    [backtrace] = as_json(rtdump, core, "bt")
    [sp] = [int(frame["sp"], 16) for frame in backtrace["threads"][0]["frames"] if frame["name"] == names[0]]
    saved = any(start <= sp < start + size for start, size, _ in Patient(core, tmp_path).loads)
    assert saved or version == "8.0.0"
    assert (names[0], "fixture_fault_below_large_frame" in names) == ("fixture_read_byte", saved)
    assert any("lacks the stack" in line for line in report.errors[0]["details"]) != saved
