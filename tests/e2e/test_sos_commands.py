"""The commands that dotnet-dump lacks, all commands on damaged dumps, and wrong input."""

import json
import re
import subprocess

import pytest

from dumpmaker.cache import LATEST
from dumpmaker.deployments import ARM64_LIBRARIES
from harness import commands
from harness.program import ROOT

each_version = pytest.mark.parametrize("version", LATEST)
COMMITTED = ROOT / "fixtures" / "dumps" / "chunk-assert" / "core.zst"


@pytest.fixture
def stacks(dumps):
    return dumps.get(LATEST[-1], "stacks")


def ask(rtdump, dump, *lines):
    """The last command's answer."""
    return commands.as_json(rtdump, dump.core, *lines)[-1]


def evidence(dump):
    return dump.answers["findings"][0]["evidence"]


def managed_frames(rtdump, dump, os_id):
    (thread,) = ask(rtdump, dump, f"setthread -t {os_id}", "clrstack")["threads"]
    return [frame for frame in thread["frames"] if frame["kind"] == "managed"]


@pytest.mark.parametrize("platform", ["7.0.20", *LATEST, "10.0.12-arm64"])
@pytest.mark.parametrize("scenario", ["variables", "variables-optimized"])
def test_parameters_and_locals_are_those_of_the_process(rtdump, dumps, platform, scenario):
    dump = dumps.get(platform, scenario, "heap" if platform in LATEST else "kernel")
    options = ["--search", ARM64_LIBRARIES] if platform.endswith("-arm64") else []
    lines = f"setthread -t {dump.thread('holder')['os_id']}", "clrstack -a"
    (thread,) = commands.as_json(rtdump, dump.core, *lines, options=options)[-1]["threads"]
    (frame,) = [frame for frame in thread["frames"] if "Variables.Hold[" in (frame["name"] or "")]
    facts = dump.answers["facts"]
    assert {variable["name"]: variable["value"] for variable in frame["parameters"]} == facts["parameters"]
    assert [variable["value"] for variable in frame["locals"]] == [facts["local"]]
    in_registers = [variable for variable in frame["parameters"] if not variable["address"]]
    assert bool(in_registers) == scenario.endswith("optimized")


@each_version
def test_an_orphan_is_listed_marked_and_walked(rtdump, dumps, version):
    dump = dumps.get(version, "orphan-running")
    (os_id,) = dump.answers["findings"][0]["threads"]
    listed, store, stacks = commands.as_json(rtdump, dump.core, "clrthreads", "threadstore", "clrstack -all")
    for answer in listed, store:
        assert [thread["os_id"] for thread in answer["threads"] if not thread["in_thread_store"]] == [os_id]
    assert [thread["os_id"] for thread in stacks["threads"] if thread["orphan"] and thread["frames"]] == [os_id]
    (text,) = commands.as_text(rtdump, dump.core, "clrthreads")
    assert [line.split()[2] for line in text.splitlines() if "<-- ORPHAN" in line] == [f"{os_id:x}"]


@each_version
@pytest.mark.parametrize("scenario", ["chunk-text", "chunk-other-type"])
def test_a_bad_chunk_pointer_is_marked_and_the_names_stay_true(rtdump, dumps, version, scenario):
    dump = dumps.get(version, scenario)
    truth = evidence(dump)
    (chunk,) = ask(rtdump, dump, f"dumpchunk {truth['address']}")["chunks"]
    assert (chunk["method_table"], chunk["owner"], chunk["type"]) == (truth["found"], truth["expected"], truth["type"])
    assert truth["expected"][2:] in chunk["method_table_problem"]
    method = ask(rtdump, dump, f"dumpmd {chunk['methods'][0]['method']}")
    assert method["name"].startswith(truth["type"] + ".")
    assert method["method_table"] == truth["expected"]
    assert truth["found"][2:] in method["method_table_problem"]
    rows = ask(rtdump, dump, f"dumpmt -md {truth['expected']}")["methods"]
    assert {row["method"] for row in rows if "method_problem" in row} == {row["method"] for row in chunk["methods"]}
    hits = ask(rtdump, dump, f"findrefs {truth['found']}")["hits"]
    assert [hit["kind"] for hit in hits if hit["address"] == truth["address"]] == ["chunk"]


@pytest.mark.parametrize(("scenario", "key"), [("precode-wrong-target", "target"), ("precode-wrong-method", "method")])
@each_version
def test_a_bad_precode_is_marked(rtdump, dumps, version, scenario, key):
    dump = dumps.get(version, scenario)
    precode = ask(rtdump, dump, f"dumpprecode {evidence(dump)['address']}")
    assert precode[key] == evidence(dump)["found"]
    assert [name for name in precode if name.endswith("_problem")] == [f"{key}_problem"]


def test_a_bad_parent_is_marked(rtdump, dumps):
    dump = dumps.get(LATEST[-1], "method-table-bad-parent")
    table = ask(rtdump, dump, f"dumpmt {evidence(dump)['address']}")
    assert table["parent"] == evidence(dump)["found"]
    assert "method-table.inconsistent" in table["parent_problem"]


@each_version
def test_whatis_knows_each_structure(rtdump, dumps, version):
    dump = dumps.get(version, "stacks")
    thread = dump.thread("nested-catch")
    frame = next(frame for frame in managed_frames(rtdump, dump, thread["os_id"]) if "InNestedCatch" in frame["name"])
    method, precode, exception, registers = commands.as_json(
        rtdump,
        dump.core,
        *(f"setthread -t {thread['os_id']}", f"ip2md {frame['ip']}", f"dumpprecode {frame['method']}", "pe", "r"),
    )[1:]
    (chunk,) = ask(rtdump, dump, f"dumpchunk {frame['method']}")["chunks"]
    thrown = exception["exception"]["address"]
    expected = [
        (frame["ip"], "managed-code", method["code"], frame["name"]),
        (frame["method"] + "+4", "method", frame["method"], frame["name"]),
        (method["method_table"] + "+10", "method-table", method["method_table"], "m_pParentMethodTable"),
        (method["class"], "class", method["class"], "Fixtures.Funclets"),
        (method["module"], "module", method["module"], "Fixture.dll"),
        (chunk["address"] + "+8", "chunk", chunk["address"], "m_next"),
        (precode["target_slot"], "precode", precode["address"], frame["name"]),
        (thread["address"], "thread", thread["address"], f"thread {thread['managed_id']} "),
        (thrown + "+13", "object", thrown, "System.InvalidOperationException +0x13"),
        (thrown + "-4", "object", thrown, "header"),
        (registers["registers"]["rsp"], "stack", None, f"{thread['os_id']:#x}"),
        (method["il_address"], "assembly-image", None, "Fixture.dll"),
        ("10", "none", None, "not"),
    ]
    found = ask(rtdump, dump, "whatis " + " ".join(address for address, *_ in expected))["addresses"]
    for answer, (_, kind, start, words) in zip(found, expected, strict=True):
        assert (answer["kind"], answer["start"]) == (kind, start or answer["start"])
        assert words in answer["description"]


def test_findrefs_finds_what_gdb_finds(rtdump, stacks):
    thread = stacks.thread("nested-catch")
    answer = ask(rtdump, stacks, f"setthread -t {thread['os_id']}", f"findrefs -unaligned -all {thread['address']}")
    stack = ask(rtdump, stacks, f"setthread -t {thread['os_id']}", "whatis @rsp")["addresses"][0]
    sp, end = int(stack["address"], 16), int(stack["start"], 16) + stack["size"]
    search = f"find /g {sp}, {end - 1}, {thread['address']}"
    output = subprocess.run(
        ["gdb", "-batch", "-c", stacks.core, "-ex", search], capture_output=True, text=True, check=True
    )
    on_stack = [hit["address"] for hit in answer["hits"] if sp <= int(hit["address"], 16) < end]
    assert on_stack == re.findall(r"^0x\w+$", output.stdout, re.MULTILINE) != []
    assert answer["count"] == len(answer["hits"]) > len(on_stack)
    inside = ask(rtdump, stacks, f"findrefs -size 100 -max 3 {thread['address']}")
    assert len(inside["hits"]) == 3
    assert inside["count"] > answer["count"]


@each_version
def test_clru_names_the_call_of_each_frame(rtdump, dumps, version):
    dump = dumps.get(version, "stacks")
    frames = managed_frames(rtdump, dump, dump.thread("nested-catch")["os_id"])
    calls = [(callee, caller) for callee, caller in zip(frames, frames[1:], strict=False) if "Throw(" in callee["name"]]
    for callee, caller in [(frames[0], frames[1]), *calls]:
        instructions = ask(rtdump, dump, f"clru {caller['method']}")["instructions"]
        call = instructions[[instruction["address"] for instruction in instructions].index(caller["ip"]) - 1]
        assert (call["mnemonic"], call["refers_to"], call["line"]) == ("call", callee["name"], caller["line"])
    assert calls


def test_bt_and_dumpstack_hold_the_frames_that_the_thread_recorded(rtdump, stacks):
    thread = stacks.thread("nested-catch")
    _, backtrace, raw = commands.as_json(rtdump, stacks.core, f"setthread {thread['os_id']:#x}", "bt", "dumpstack")
    frames = backtrace["threads"][0]["frames"]
    assert "fixture_park" in [frame["name"] for frame in frames if frame["kind"] == "native"]
    managed = {frame["ip"] for frame in frames if frame["kind"] == "managed"}
    assert len(managed) > 3
    assert managed <= {frame["return_address"] for frame in raw["frames"]}


def test_analyze_is_the_report(rtdump):
    assert commands.as_text(rtdump, COMMITTED, "analyze") == [rtdump.run(COMMITTED).stdout]
    assert commands.as_json(rtdump, COMMITTED, "analyze")[0]["report"] == rtdump.report(COMMITTED)


def test_each_way_to_name_a_thread(rtdump, stacks):
    thread = ask(rtdump, stacks, "threads")["threads"][7]
    index, os_id = thread["index"], thread["os_id"]
    ways = [f"setthread {index}", f"!SetThread {os_id}", f"threads {os_id:#x}", f"sos setthread --tid {os_id}"]
    assert [answer["index"] for answer in commands.as_json(rtdump, stacks.core, *ways)] == [index] * len(ways)


def test_each_way_to_write_an_address(rtdump, stacks):
    sp = int(ask(rtdump, stacks, "registers")["registers"]["rsp"], 16)
    ways = [f"{sp:x}", f"{sp:#X}", f"{sp >> 32:08x}`{sp & 0xFFFFFFFF:08x}", "@rsp", f"{sp - 0x20:x}+28-8", f"0n{sp}"]
    answers = commands.as_json(rtdump, stacks.core, *(f"dq {way} L1" for way in ways))
    assert [[row["address"] for row in answer["rows"]] for answer in answers] == [[hex(sp)]] * len(ways)


WRONG = {
    "clrstak": "did you mean clrstack?",
    "frobnicate": "help lists the commands",
    "dumpmt": "too few arguments; usage: dumpmt",
    "dumpmt 1 2": "too many arguments",
    "dumpmt -x 10": "unknown option -x",
    "dumpmt xyz": "'xyz' is not a hexadecimal",
    "dumpmt 11112222333344445": "up to 64 bits",
    "dumpmt @rsp": "is not a MethodTable (stack of thread",
    "dumpmd ffffffffffffffff": "is not a MethodDesc",
    "dumpclass 0": "is not an EEClass",
    "dumpchunk @rsp": "is not a MethodDescChunk",
    "dumpprecode @rip": "is not a precode",
    "dumpmodule @rsp": "is not a Module",
    "dumpdomain 10": "is not a domain",
    "ip2md @rip": "is not in the code of a known managed method (libc",
    "clru 10": "no code can be read",
    "pe @rsp": "is not an exception",
    "setthread 99999999": "no thread has",
    "name2ee Nowhere!X": "no module is called Nowhere",
    "name2ee *!No.Such.Type": "no such name",
    "token2ee Fixture 70000001": "is not the token",
    "token2ee Fixture 06ffffff": "no such token",
    "dq @foo": "no register foo",
    "dq -c": "-c needs a value",
    "dq -w 0 10": "in a row",
    "dq 20 10": "is not above the start",
    "findrefs -width 3 1": "1, 2, 4 or 8",
    "findrefs -width 1 100": "do not fit",
    "modules -n (": "not a regular expression",
    'whatis "10': "quotation mark",
    "help \x1b[31m": "'\\x1b[31m'",
    "threads |": "a shell command must follow",
}


def test_wrong_input_gets_one_line_each_and_the_session_goes_on(rtdump, stacks):
    result = rtdump.run("sos", stacks.core, input="\n".join([*WRONG, "", "# a comment", "threadstate 200"]))
    assert (result.returncode, result.stdout) == (2, "    Background\n")
    for line, cause in zip(result.stderr.splitlines(), WRONG.values(), strict=True):
        assert cause in line


def test_json_stays_one_document_when_commands_fail(rtdump, stacks):
    answers = commands.as_json(rtdump, stacks.core, *WRONG, "threads | head", may_fail=True)
    assert all(answer["error"] for answer in answers)


def test_options_exit_and_pipes(rtdump, stacks):
    lines = ["dq -c 50000000 0 | head -1 | cut -c1-17", "threadstate 800", "exit", "threadstate 200"]
    result = rtdump.run("sos", stacks.core, *(word for line in lines for word in ("-c", line)))
    assert (result.returncode, result.stdout, result.stderr) == (0, "0000000000000000:\n    Dead\n", "")
    assert "use -c" in rtdump.run("sos", "-").stderr


def every_command(rtdump, core):
    return commands.as_json(rtdump, core, "help")[0]["commands"]


def test_the_manual_has_an_example_of_each_command(rtdump):
    page = (ROOT / "man" / "rtdump-sos.7").read_text()
    examples = set(re.findall(r"^(?:\.B )?> (\w+)", page, re.MULTILINE))
    for command in every_command(rtdump, COMMITTED):
        assert examples & {command["name"], *(command["aliases"] or "").split()}, command["name"]


@pytest.mark.parametrize("kind", ["mini", "kernel without files", "cut", "corrupted"])
def test_every_command_answers_or_fails_cleanly_on_any_address(rtdump, dumps, tmp_path, kind):
    core, options = COMMITTED, ()
    if kind == "mini":
        core = ROOT / "fixtures" / "dumps" / "stacks" / "core.zst"
    elif kind == "kernel without files":
        core, options = dumps.get(LATEST[0], "chunk-text", "kernel").core, ("--no-files",)
    elif kind == "cut":
        whole = dumps.get(LATEST[-1], "chunk-text").core.read_bytes()
        core = tmp_path / "core"
        core.write_bytes(whole[: len(whole) * 3 // 4])
    first = commands.as_json(rtdump, core, "clrstack -all", "dumpdomain", "clrthreads", options=options, may_fail=True)
    seen = sorted(set(re.findall(r"0x\w{12}", json.dumps(first))))
    addresses = ["0", "ffffffffffffffff", "@rsp", "@rip", *seen[:: len(seen) // 12 + 1]]
    names = [
        command["name"]
        for command in every_command(rtdump, core)
        if command["name"] not in ("exit", "logopen", "dumplog")
    ]
    lines = ["dumplog", *names, *(f"{name} {address}" for name in names for address in addresses)]
    answers = commands.as_json(rtdump, core, *lines, options=options, may_fail=True)
    assert sum(answer["error"] is None for answer in answers) > len(names)


@pytest.mark.parametrize(
    "typed, meant", [("~*k", "bt all"), ("dumpheap --help", "help dumpheap"), ("~7s\nbt", "setthread 7\nbt")]
)
def test_other_spellings(rtdump, typed, meant):
    results = [rtdump.run("sos", COMMITTED, input=lines) for lines in (typed, meant)]
    assert (results[0].returncode, results[0].stdout) == (0, results[1].stdout)


@pytest.mark.parametrize(
    "typed, advice",
    [("dumplocks", "syncblk -locks"), ("threads > file", "| cat > FILE"), ("threads | no-such-tool", "did not find")],
)
def test_what_cannot_work_fails_with_advice(rtdump, typed, advice):
    result = rtdump.run("sos", COMMITTED, "-c", typed)
    assert result.returncode == 2 and advice in result.stderr
