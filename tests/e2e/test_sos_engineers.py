"""The commands for runtime engineers print what dotnet-dump prints. docs/sos.md has the differences."""

import functools
import re

import pytest

from dumpmaker.cache import LATEST
from harness import commands, dotnet_dump

each_version = pytest.mark.parametrize("version", LATEST)


def frames_of(rtdump, core):
    [answer] = commands.as_json(rtdump, core, "clrstack -all")
    return [frame for thread in answer["threads"] for frame in thread["frames"] if frame["kind"] == "managed"]


@functools.cache
def peer(core, *questions):
    return commands.from_dotnet_dump(core, *questions)


def both(rtdump, core, questions):
    answers = zip(questions, commands.as_text(rtdump, core, *questions), peer(core, *questions), strict=True)
    return list(answers)


def references(text):
    """By the frame's ip: each register or slot that holds something, its value and its flags."""
    found = {}
    for line in text.splitlines():
        if frame := re.match(r"[0-9A-F]{16} ([0-9A-F]{16}) ", line):
            slots = found.setdefault(frame[1], set())
        elif slot := re.match(r" +([\w.+-]+): (?:(\w{16}) -> )?(\w{16})((?: \(\w+\))*)", line):
            slots.add((slot[2] or slot[1], slot[3], frozenset(slot[4].split())))
    return {ip: {slot for slot in slots if int(slot[1], 16)} for ip, slots in found.items()}


@each_version
@pytest.mark.parametrize("scenario", ["internals", "stacks-optimized"])
def test_clrstack_gc(dumps, version, scenario, rtdump):
    [(_, ours, theirs)] = both(rtdump, dumps.get(version, scenario).core, ["clrstack -all -gc"])
    assert "not all references are known" not in ours
    ours, theirs = references(ours), references(theirs)
    assert sum(map(len, theirs.values())) > 20
    # Some rows of dotnet-dump are no frames, and it hides the methods that dispatch an exception.
    assert {ip: ours.get(ip, set()) for ip in theirs} == theirs


def events(text):
    """Each offset's changes. Before .NET 10 dotnet-dump prints those of a safe point one byte earlier."""
    found, safe_point = set(), None
    for offset, words in re.findall(r"(?m)^([0-9a-f]{8}) (.*)", text):
        place = safe_point if safe_point == int(offset, 16) + 1 else int(offset, 16)
        safe_point = place if "safepoint" in words else None
        found |= {(place, word) for word in re.findall(r"[+-]\S+|not interruptible|interruptible|safepoint", words)}
    header = re.findall(
        r"(?m)^(?:entry point|GC info|GS cookie|Frame pointer|Size of parameter area|Code size).*", text
    )
    return found, header, set("".join(re.findall("Untracked:(.*)", text)).split())


def clauses(text):
    kinds = re.findall(r"EHHandler \d+: (\w+).*?(\(duplicate\)|\(cloned finally\))? *\n", text)
    return kinds, re.findall(r"(?m)^(?:Clause|Handler|Filter):.*", text.replace("`", ""))


def code_addresses(rtdump, core):
    """Of the methods on the stacks, and of the precompiled ones that two busy types have used."""
    found = {frame["method"]: int(frame["ip"], 16) - 1 for frame in frames_of(rtdump, core) if frame["name"]}
    for name in ("System.String", "System.RuntimeType"):
        [answer] = commands.as_json(rtdump, core, f"name2ee System.Private.CoreLib {name}")
        [listing] = commands.as_text(rtdump, core, f"dumpmt -md {answer['matches'][0]['method_table']}")
        methods = re.findall(r"(\w{16}) +PreJIT", listing)
        for method, answer in zip(
            methods, commands.as_json(rtdump, core, *(f"dumpmd {one}" for one in methods)), strict=True
        ):
            found[method] = int(answer["code"], 16)
    return sorted(found.values())


@each_version
def test_gcinfo_and_ehinfo_of_compiled_and_precompiled_code(dumps, version, rtdump):
    core = dumps.get(version, "internals").core
    questions = [f"{name} {ip:x}" for ip in code_addresses(rtdump, core) for name in ("gcinfo", "ehinfo")]
    answers = both(rtdump, core, questions)
    for question, ours, theirs in answers:
        parse = events if question.startswith("gcinfo") else clauses
        assert parse(ours) == parse(theirs), question
    everything = "".join(ours for _, ours, _ in answers)
    for expected in (
        "preJIT",
        "interruptible",
        "(pinned)",
        "FILTER",
        "catch(System.ArgumentException)",
        "GS cookie: c",
    ):
        assert expected in everything


def instructions(text):
    """With the operands that both spell alike. dotnet-dump leads a short branch backwards 0x100 too far."""
    text = re.sub(r"(\.s IL_)\w\w", r"\1", text)
    return re.findall(r'(IL_\w{4}): (\S+) ?(\(?IL_.*|".*")?', text)


@each_version
def test_dumpil(dumps, version, rtdump):
    core = dumps.get(version, "internals").core
    frames = [frame for frame in frames_of(rtdump, core) if frame["name"].startswith("Fixtures.")]
    answers = both(rtdump, core, sorted({f"dumpil {frame['method']}" for frame in frames}))
    for question, ours, theirs in answers:
        assert instructions(ours) == instructions(theirs) != [], question
    everything = "".join(ours for _, ours, _ in answers)
    for expected in ("ldc.i4.s -3", "ldc.r8 2.5", "ldc.i8 1099511627776", "stsfld Fixtures.Internals.sink", ".filter"):
        assert expected in everything


def messages(text):
    # dotnet-dump turns braces round, since it lists the newest message first.
    rows = re.findall(
        r"(?m)^ *([0-9a-f]+) +(\d+\.\d{9}) : (`\S*) +(.*)", re.sub("[{}]", "|", text.replace("(nil)", "0x0"))
    )
    # The two spell types and methods differently, and rtdump shows a line break inside a message as \n.
    return sorted(
        (thread, time, facility, re.split(r" \(|\\n", words)[0].strip()) for thread, time, facility, words in rows
    )


@each_version
def test_dumplog(dumps, version, rtdump, tmp_path):
    core = dumps.get(version, "internals").core
    dotnet_dump.analyze(core, f"dumplog {tmp_path / 'theirs'}")
    printed, _ = commands.as_text(rtdump, core, "dumplog", f"dumplog {tmp_path / 'ours'}")
    assert (tmp_path / "ours").read_text() == printed
    assert len(messages(printed)) > 1000
    assert messages(printed) == messages((tmp_path / "theirs").read_text(errors="replace"))
    assert rtdump.report(core).finding("runtime.stress-log")["severity"] == "note"


def test_dumpgcdata_of_the_server_gc_counts_the_collections_that_the_process_induced(dumps, rtdump):
    """dotnet-dump prints other memory here."""
    [answer] = commands.as_json(rtdump, dumps.get(LATEST[0], "internals-server").core, "dumpgcdata")
    assert len(answer["heaps"]) == 2
    assert all(1 <= heap["compaction"]["[M] induced compacting GC"] <= 10 for heap in answer["heaps"])


@each_version
def test_dumpgcdata_runtimes_and_assemblies(dumps, version, rtdump):
    answers = both(rtdump, dumps.get(version, "internals").core, ["dumpgcdata", "runtimes", "assemblies"])
    patterns = [
        r"(?m): (\d+)$",
        r"at (\w{16}) size \w+ index (\w+)\n +Runtime module path: (.*)",
        r"(?m)^\w{16} \w{8} /.*",
    ]
    for (question, ours, theirs), pattern in zip(answers, patterns, strict=True):
        assert re.findall(pattern, ours) == re.findall(pattern, theirs) != [], question
    assert re.search(r"induced compacting GC *: [1-9]", answers[0][1])


@each_version
def test_a_dead_variable_is_no_root(dumps, version, rtdump):
    dump = dumps.get(version, "internals")
    facts = dump.answers["facts"]
    live, dead = commands.as_json(rtdump, dump.core, f"gcroot {facts['live']}", f"gcroot {facts['dead']}")
    assert [(root["method"], root["conservative"]) for root in live["roots"]] == [("Fixtures.Internals.Drop()", False)]
    assert dead["roots"] == []


@each_version
def test_frame_shows_the_call_and_the_registers_of_any_frame(dumps, version, rtdump):
    dump = dumps.get(version, "internals")
    choose = f"setthread -t {dump.thread('dropper')['os_id']}"
    frames = commands.as_json(rtdump, dump.core, choose, "bt")[1]["threads"][0]["frames"]
    numbers = [number for number, frame in enumerate(frames) if number and frame["frame"] is None]
    shown = commands.as_json(rtdump, dump.core, choose, *(f"frame {number}" for number in numbers))[1:]
    for number, answer in zip(numbers, shown, strict=True):
        assert (answer["ip"], answer["registers"]["rsp"]) == (frames[number]["ip"], frames[number]["sp"])
        before = [one for one in answer["instructions"] if int(one["address"], 16) < int(answer["ip"], 16)][-1]
        assert before["mnemonic"].endswith("call")
        assert int(before["address"], 16) + len(before["bytes"]) // 2 == int(answer["ip"], 16)
    [drop] = [answer for answer in shown if answer["name"] == "Fixtures.Internals.Drop()"]
    assert dump.answers["facts"]["live"] in drop["registers"].values()


def test_logopen_copies_the_session_and_spares_the_dump(dumps, rtdump, tmp_path):
    core, log = dumps.get(LATEST[-1], "internals").core, tmp_path / "log"
    _, version, *_ = commands.as_text(rtdump, core, f"logopen {log}", "eeversion", "logclose", "clrthreads")
    assert f"> eeversion\n{version}" in log.read_text()
    assert "clrthreads" not in log.read_text()
    (tmp_path / "link").symlink_to(core)
    for command in ("logopen", "dumplog"):
        assert "is the dump itself" in rtdump.run("sos", core, "-c", f"{command} {tmp_path / 'link'}").stderr


def test_crashinfo_of_a_native_aot_program(dumps, rtdump):
    [answer] = commands.as_json(rtdump, dumps.get("10-aot", "unhandled", "kernel").core, "crashinfo")
    assert (answer["reason"], answer["exceptions"][0]["type"]) == ("UnhandledException", "Bakery.BurntException")
