"""NativeAOT programs, on kernel cores. The symbol file is out of reach unless a test supplies it."""

import json
import os
import random
import re
import shutil

import pytest

from dumpmaker import aot
from dumpmaker.process import Launch
from dumpmaker.producers import make_dumps
from harness import aot as binutils
from harness.commands import as_json
from harness.expect import managed_frames, managed_names
from harness.program import summary
from harness.store import Dump

PROGRAMS = [f"{major}-aot" for major in aot.MAJORS]
SOUND_CORES = int(os.environ.get("RTDUMP_SOUND_AOT_CORES", "51"))
DELIVER = "Bakery.Deaths.Deliver(System.String, Int32[])"
MIX = "Bakery.Waits.Mix(System.Object, System.Object)"
# Each scenario's finding, and what its signature must name.
CAUSES = {
    "unhandled": ("crash.unhandled-exception", "Bakery.BurntException", DELIVER),
    "unhandled-on-worker": ("crash.unhandled-exception", "System.TimeoutException", "DeliverLater"),
    "null-reference": ("crash.unhandled-exception", "NullReferenceException", "Bakery.Deaths.Weigh(Bakery.Loaf)"),
    "fail-fast": ("crash.fail-fast", "Bakery.Deaths.GiveUp(Int32)"),
    "native-fault": ("crash.signal", "SIGSEGV", "Bakery.Deaths.Wipe(IntPtr)"),
    "access-violation": ("crash.signal", "SIGSEGV", "Bakery.Deaths.Poke(IntPtr)"),
    "stack-overflow": ("crash.stack-overflow", "Bakery.Deaths.Fold(Int32)"),
    "lock-cycle": ("deadlock.monitor", MIX),
    "join-cycle": ("deadlock.monitor", MIX),
}
# What the SIGABRT gives with which the tests take a kernel core.
FROM_OUTSIDE = ("crash.signal", "hang.timeout")


def core_of(dumps, name, scenario, folder):
    """Without its log, so that every answer comes from the core and the program."""
    dump = dumps.get(name, scenario, "kernel")
    return dump, dump.without_log(folder)


@pytest.mark.parametrize("scenario", CAUSES)
@pytest.mark.parametrize("name", PROGRAMS)
def test_cause_leads_with_the_signature_of_coreclr(dumps, name, scenario, rtdump, tmp_path):
    dump, core = core_of(dumps, name, scenario, tmp_path)
    report = rtdump.report(core)
    assert (report["runtime"]["kind"], report["runtime"]["version"]) == ("NativeAOT", dump.answers["runtime"])
    finding, *named = CAUSES[scenario]
    assert report["findings"][0]["id"] == finding, summary(report["findings"])
    assert all(part in report["signature"] for part in named), report["signature"]
    assert not [each for each in report["findings"][1:] if each["id"] not in FROM_OUTSIDE], summary(report["findings"])
    on_coreclr = rtdump.report(dumps.get(f"{name}-on-coreclr", scenario, "heap").core)
    assert on_coreclr["runtime"]["kind"] == "CoreCLR"
    # Only CoreCLR knows the instantiation of the generic method in which one inner exception is thrown.
    assert on_coreclr["signature"].partition("Oven`1")[:2] == report["signature"].partition("Oven`1")[:2]


@pytest.mark.parametrize("name", PROGRAMS)
def test_messages_and_inner_exceptions(dumps, name, rtdump, tmp_path):
    dump, core = core_of(dumps, name, "unhandled", tmp_path)
    exception = rtdump.report(core).thread(dump.thread("main")["os_id"])["exception"]
    assert (exception["type"], exception["message"]) == ("Bakery.BurntException", "the “rye” is burnt")
    inner = exception["inner"]
    assert (inner["type"], inner["message"]) == ("System.IO.IOException", "no fire under rye")
    bake = "Bakery.Deaths+Oven`1.Bake[U](!0, System.Collections.Generic.List`1<!!0>, Int32 ByRef)"
    assert managed_names(inner) == [bake, DELIVER]
    fail_fast = rtdump.report(dumps.get(name, "fail-fast", "kernel").core, "--no-files").finding("crash.fail-fast")
    assert fail_fast["evidence"]["message"] == "3 sacks are wet"


@pytest.mark.parametrize("name", PROGRAMS)
def test_threads_and_their_waits(dumps, name, rtdump):
    dump = dumps.get(name, "lock-cycle", "kernel")
    report = rtdump.report(dump.core)
    for witness in dump.answers["threads"]:
        thread = report.thread(witness["os_id"])
        assert thread["managed_id"] == witness["managed_id"]
        assert witness["name"] in (None, thread["name"])
    left, right = dump.thread("left")["os_id"], dump.thread("right")["os_id"]
    cycle = {(wait["waiter"], wait["type"], wait["owner"]) for wait in report["findings"][0]["evidence"]["cycle"]}
    assert cycle == {(left, "Bakery.Waits+Water", right), (right, "Bakery.Waits+Flour", left)}
    chain = rtdump.report(dumps.get(name, "lock-chain", "kernel").core)
    assert not [finding for finding in chain["findings"] if finding["id"] not in FROM_OUTSIDE]


@pytest.mark.parametrize(
    ("name", "scenario"),
    [*((name, each) for name in PROGRAMS for each in ("objects", "unhandled-on-worker")), ("10-aot-web", "serve")],
)
def test_frames_agree_with_the_symbol_file(dumps, name, scenario, rtdump):
    report = rtdump.report(dumps.get(name, scenario, "kernel").core)
    frames = [frame for thread in report["threads"] for frame in managed_frames(thread)]
    assert len(frames) > 15
    for frame in frames:
        # Every frame here has made a call. A catch block has a symbol of its own in .NET 8.
        symbols = binutils.symbols_at(name, int(frame["module_offset"], 16) - 1)
        assert any(binutils.is_symbol_of(symbol, frame["name"]) for symbol in symbols), (frame["name"], symbols)


@pytest.mark.parametrize("name", [*PROGRAMS, "10-aot-web"])
def test_every_method_is_named_as_its_symbol(dumps, name, rtdump):
    core = dumps.get(name, "serve" if "web" in name else "objects", "kernel").core
    base = int(as_json(rtdump, core, "modules -name Bakery")[0]["modules"][0]["base"], 16)
    starts = {symbol.removeprefix("_lsda0") for _, symbol in binutils.symbols(name) if symbol.startswith("_lsda0")}
    offsets = sorted({address for address, symbol in binutils.symbols(name) if symbol in starts})
    offsets = offsets[:: len(offsets) // 2000 + 1]
    # The first byte of code without a name would be taken for the return address of the method before it.
    answers = as_json(rtdump, core, *(f"ip2md {base + offset + 1:x}" for offset in offsets), may_fail=True)
    named = [(offset, answer["name"]) for offset, answer in zip(offsets, answers, strict=True) if answer.get("name")]
    assert len(named) > 0.8 * len(offsets) > 500
    wrong = [
        (method, binutils.symbols_at(name, offset))
        for offset, method in named
        if not any(binutils.is_symbol_of(symbol, method) for symbol in binutils.symbols_at(name, offset))
    ]
    assert not wrong, wrong[:5]


@pytest.mark.parametrize("name", PROGRAMS)
def test_symbol_file_adds_lines(dumps, name, rtdump):
    dump = dumps.get(name, "null-reference", "kernel")
    source = (aot.cache.FIXTURES / "aot/small/Deaths.cs").read_text().splitlines()
    for options, has_lines in (((), False), (binutils.with_symbols(name), True)):
        frames = managed_frames(rtdump.report(dump.core, *options).thread(dump.thread("main")["os_id"]))
        weigh = next(frame for frame in frames if frame["name"] == "Bakery.Deaths.Weigh(Bakery.Loaf)")
        assert (weigh["line"] is not None) == has_lines
    assert weigh["file"].endswith("/Deaths.cs")
    assert "loaf.Grams" in source[weigh["line"] - 1]


@pytest.mark.parametrize("name", PROGRAMS)
def test_object_counts_and_roots(dumps, name, rtdump):
    dump = dumps.get(name, "objects", "kernel")
    facts = dump.answers["facts"]
    heap, verified = as_json(rtdump, dump.core, "dumpheap -stat", "verifyheap")
    counts = {each["name"]: each["count"] for each in heap["types"]}
    expected = {re.sub(r"`1\[\[([\w.]+), .*", r"<\1>", name): count for name, count in facts["counts"].items()}
    assert {name: counts.get(name) for name in expected} == expected
    assert not [name for name in counts if "?" in name or "!0x" in name]
    assert (verified["errors"], verified["count"]) == ([], sum(each["count"] for each in heap["types"]))
    for root, kind in (("static", "strong handle"), ("thread_static", "thread statics"), ("handle", "strong handle")):
        (paths,) = as_json(rtdump, dump.core, f"gcroot -nostacks {facts[root]}")
        assert [path["kind"] for path in paths["roots"]] == [kind], root
    with_stacks, without = as_json(rtdump, dump.core, f"gcroot {facts['local']}", f"gcroot -nostacks {facts['local']}")
    assert (len(with_stacks["roots"]) > 0, without["roots"]) == (True, [])


@pytest.mark.parametrize("name", PROGRAMS)
def test_fields_have_names_only_with_the_symbol_file(dumps, name, rtdump):
    dump = dumps.get(name, "objects", "kernel")
    command = f"dumpobj {dump.answers['facts']['static']}"
    (named,) = as_json(rtdump, dump.core, command, options=binutils.with_symbols(name))
    fields = {field["name"]: field for field in named["fields"]}
    assert (set(fields), fields["Grams"]["value"]) == ({"Label", "Grams", "Next"}, 8)
    assert as_json(rtdump, dump.core, f"dumpobj {fields['Label']['value']}")[0]["string"] == "loaf 8"
    bare = {field["name"]: field["value"] for field in as_json(rtdump, dump.core, command)[0]["fields"]}
    assert bare[f"field@{fields['Next']['offset']:#x}"] == fields["Next"]["value"]


def test_checks_of_coreclr_alone_do_not_apply(dumps, rtdump):
    core = dumps.get("10-aot", "unhandled", "kernel").core
    statuses = {check["id"]: check["status"] for check in rtdump.report(core)["checks"]}
    assert (statuses["chunks"], statuses["precodes"]) == ("not-applicable", "not-applicable")
    assert set(statuses.values()) == {"ran", "not-applicable"}
    assert re.search(r"^not-applicable .*chunks, precodes", rtdump.run(core).stdout, re.MULTILINE)


def test_memory_names_the_holder(dumps, rtdump):
    core = dumps.get("10-aot", "objects", "kernel").core
    for options, holder in (((), "statics@0x"), (binutils.with_symbols("10-aot"), "Bakery.Stock.shelves")):
        holders = json.loads(rtdump.run("memory", "--json", *options, core).stdout)["holders"]
        assert holder in holders[0]["name"]


def test_without_the_program(dumps, rtdump, tmp_path):
    report = rtdump.report(core_of(dumps, "10-aot", "unhandled", tmp_path)[1], "--no-files")
    evidence = report["findings"][0]["evidence"]
    assert (evidence["type"], evidence["method"]) == ("Bakery.BurntException", "Bakery.Deaths.Deliver(String, Int32[])")
    assert "Bakery" in report.finding("dump.missing-file")["message"]


def test_without_names_of_methods(dumps, rtdump, tmp_path):
    name = "10-aot-no-traces"
    core = core_of(dumps, name, "null-reference", tmp_path)[1]
    report = rtdump.report(core)
    assert report["findings"][0]["evidence"]["type"] == "System.NullReferenceException"
    assert any("names of its methods" in (check["reason"] or "") for check in report["checks"])
    assert rtdump.report(core, *binutils.with_symbols(name))["signature"].endswith("Bakery_Bakery_Deaths__Weigh")


def test_cut_core(dumps, rtdump, tmp_path):
    whole = dumps.get("10-aot", "unhandled", "kernel").core.read_bytes()
    # The runtime's globals lie near the note of its death.
    globals_end = whole.index(b'{"version":"1.0.0"') + 65536
    for size in range(globals_end, len(whole), len(whole) // 12):
        (tmp_path / "core").write_bytes(whole[:size])
        report = rtdump.report(tmp_path / "core")
        assert [each["evidence"].get("type") for each in report.errors] == ["Bakery.BurntException"], size
        assert report.findings("dump.truncated")


def test_damaged_metadata_leaves_the_cause(dumps, rtdump, tmp_path):
    """The build id stays, so the damaged program is used."""
    whole = dumps.get("10-aot", "unhandled", "kernel").core.read_bytes()
    recorded = bytes(binutils.program("10-aot"))
    (tmp_path / "core").write_bytes(whole.replace(recorded, recorded.replace(b"/bin/", b"/BIN/")))
    chance = random.Random(1)
    for number in (binutils.METADATA, binutils.TYPE_MAP, binutils.STACK_TRACE) * 3:
        image, place = bytearray(binutils.program("10-aot").read_bytes()), binutils.section("10-aot", number)
        for offset in chance.sample(range(place.start, place.stop), (place.stop - place.start) // 10):
            image[offset] = chance.randrange(256)
        (tmp_path / "Bakery").write_bytes(image)
        report = rtdump.report(tmp_path / "core")
        assert [each["id"] for each in report.errors] == ["crash.unhandled-exception"]
        assert not report.findings("dump.missing-file")


def test_no_false_alarm_in_busy_programs(every_build, tmp_path):
    for number in range(SOUND_CORES):
        dump = Dump(tmp_path / "busy", "kernel")
        make_dumps(Launch.of(PROGRAMS[number % len(PROGRAMS)], "busy"), {"kernel": dump.folder})
        for rtdump in every_build:
            report = rtdump.report(dump.core)
            assert report["runtime"]["kind"] == "NativeAOT"
            assert not [each for each in report["findings"] if each["id"] not in FROM_OUTSIDE], report["findings"]
        shutil.rmtree(dump.folder)
