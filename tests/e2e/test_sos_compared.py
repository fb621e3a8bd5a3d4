"""The thread, type, code and memory commands print what dotnet-dump prints. docs/sos.md explains each exception."""

import functools
import re
import subprocess

import pytest

from dumpmaker.cache import LATEST
from harness import commands, dotnet_dump, program

SCENARIOS = ["stacks", "web-service"]
TYPES_SAMPLED = 120
METHODS_SAMPLED = 300
CORE_LIBRARY = "System.Private.CoreLib.dll"


def sample(items, count):
    items = list(items)
    return items[:: max(1, len(items) // count)]


def is_dynamic(frame):
    """dotnet-dump dies when it is asked for the module of such a method."""
    return (frame["name"] or "").startswith(("DynamicClass.", "ILStubClass."))


@functools.cache
def questions(core):
    """Commands that reach every thread and module, and a spread of types and methods."""
    ask = functools.partial(commands.as_json, program.builds()["plain"], core)
    stacks, domain = ask("clrstack -all", "dumpdomain")
    modules = [assembly["module"] for assembly in domain["assemblies"]]
    frames = [frame for thread in stacks["threads"] for frame in thread["frames"] if frame["kind"] == "managed"]
    frames = [frame for frame in frames if not is_dynamic(frame)]
    listed = [type for module in ask(*(f"dumpmodule -mt {m}" for m in modules)) for type in module["defined_types"]]
    running = ask(*(f"dumpmd {method}" for method in sorted({frame["method"] for frame in frames})))
    tables = {type["method_table"] for type in sample(listed, TYPES_SAMPLED)} | {m["method_table"] for m in running}
    types = ask(*(f"dumpmt -md {table}" for table in sorted(tables)))
    methods = sorted({method["method"] for type in types for method in type["methods"]})
    by_class = core.parts[-4].startswith("8.")
    stack_pointer = frames[0]["sp"]

    found = ["clrthreads", "clrthreads -live", "threads", "threads -v", "clrstack -all", "threadstate ffffffff"]
    found += ["dumpdomain", "clrmodules", "modules", "eeversion"]
    for thread in stacks["threads"]:
        found += [f"setthread {thread['index']}", "registers", "clrstack -r", "clrstack -n -a", "pe -nested -lines"]
        if not any(map(is_dynamic, thread["frames"])):
            found.append("clrstack -f")
    found += [f"dumpmodule -mt {module}" for module in modules]
    found += [f"dumpmt -md {type['address']}" for type in types]
    found += [f"dumpclass {type['class' if by_class else 'address']}" for type in types if "canonical" not in type]
    found += [f"dumpmd {method}" for method in sample(methods, METHODS_SAMPLED) + [m["method"] for m in running]]
    found += [f"{name} {ip}" for ip in sorted({frame["ip"] for frame in frames}) for name in ("ip2md", "clru")]
    found += [f"name2ee {CORE_LIBRARY} System.{name}" for name in ("String", "Threading.Thread.Start", "Object..ctor")]
    plain = [
        item for item in types[:20] + running if item["module"] == modules[0] and not re.search("[`[]", item["name"])
    ]
    found += [f"token2ee {CORE_LIBRARY} {item['token']}" for item in plain]
    found += [f"{name} {stack_pointer}" for name in ("db", "dw", "dc", "dd", "dq")]
    return (*found, f"dq -c 6 -w 2 {stack_pointer}", "dq")


@functools.cache
def their_answers(core):
    # It has no clru, but its gcinfo gives the size of a method's code.
    asked = [question.replace("clru ", "gcinfo ") for question in questions(core)]
    return commands.from_dotnet_dump(core, *asked)


@functools.cache
def our_answers(rtdump, core):
    return commands.as_text(rtdump, core, *questions(core))


@pytest.fixture(params=[(version, scenario) for version in LATEST for scenario in SCENARIOS], ids="-".join)
def core(request, dumps):
    take = dumps.at_rest if "web-service" in request.param else dumps.get
    return take(*request.param).core


def peer_is_lost(question, answer):
    """dotnet-dump died, refused a method that it lists itself, or found no code for a method that is running."""
    if answer is None or " is not a MethodDesc" in answer:
        return True
    if question.startswith("clru"):
        return "Code size" not in answer
    return question.startswith("ip2md") and bool(re.search("IsJitted: +no", answer))


@pytest.fixture
def answers(rtdump, core):
    """(question, ours, theirs) for the questions that start in some way."""

    def select(*starts):
        every = zip(questions(core), our_answers(rtdump, core), their_answers(core), strict=True)
        chosen = [answer for answer in every if answer[0].startswith(starts) and not peer_is_lost(*answer[::2])]
        assert len(chosen) > 0.9 * sum(question.startswith(starts) for question in questions(core))
        return chosen

    return select


def lines(text, without=None):
    """dotnet-dump drops letters outside ASCII, and its releases differ in case and in the width of spaces."""
    text = text.encode("ascii", "ignore").decode()
    kept = [line for line in text.splitlines() if line.strip() and not (without and re.search(without, line))]
    return [" ".join(line.lower().split()) for line in kept]


def assert_same(answers, without=None, change=lambda text: text):
    wrong = []
    for question, ours, theirs in answers:
        ours, theirs = lines(change(ours), without), lines(change(theirs), without)
        if ours != theirs:
            only = [f"  rtdump: {line}" for line in ours if line not in theirs][:3]
            only += [f"  dotnet-dump: {line}" for line in theirs if line not in ours][:3]
            wrong.append("\n".join([question, *only]))
    assert not wrong, f"{len(wrong)} of {len(answers)} differ:\n" + "\n".join(wrong[:6])


def test_thread_lists(answers):
    assert_same(answers("clrthreads", "threadstate"))
    assert_same(answers("threads"), without="TEB", change=lambda text: re.sub(r"\) .*", ")", text))


def test_registers(answers):
    for _, ours, theirs in answers("registers"):
        assert sorted(lines(ours)) == sorted(lines(swap_r8_and_r9(theirs), without=r"^(.s|eflags) ="))


def swap_r8_and_r9(text):
    return re.sub(r"^r([89]) ", lambda match: f"r{17 - int(match[1])} ", text, flags=re.MULTILINE)


def test_r8_and_r9_are_where_readelf_has_them(rtdump, dumps):
    core = dumps.get(LATEST[-1], "stacks").core
    notes = subprocess.check_output(["eu-readelf", "--notes", core], text=True)
    expected = [(int(r8) % 2**64, int(r9) % 2**64) for r9, r8 in re.findall(r" r9: +(\S+) +r8: +(\S+)", notes)]
    asked = [command for index in range(len(expected)) for command in (f"setthread {index}", "registers")]
    found = [answer["registers"] for answer in commands.as_json(rtdump, core, *asked)[1::2]]
    assert [(int(registers["r8"], 16), int(registers["r9"], 16)) for registers in found] == expected
    assert any(r8 != r9 for r8, r9 in expected)


def test_clrstack(answers):
    assert_same(answers("clrstack -all"))


def test_clrstack_in_full_adds_native_frames(answers):
    assert_same(answers("clrstack -f"), without=r"^\w{16} \w{16} (?!\S+\.dll!)|^The walk ends|!Interop\+.* \+ ")


def test_clrstack_variables(answers):
    def on_the_stack(text):
        """dotnet-dump reads past a small enum, and has stale values in registers."""
        return "\n".join(f"{place} {value[-2:]}" for place, value in re.findall(r"(.*0x\w{16}\)?) = (0x\w+)", text))

    asked = answers("clrstack -n -a")
    assert_same(asked, change=on_the_stack)
    assert sum(ours.count(") = 0x") for _, ours, _ in asked) > 5


def test_clrstack_registers(answers):
    def registers(text):
        """Of each managed frame."""
        rows = re.findall(r"^(\w{16}) \w{16} [^[].*\n((?: .*\n)+)", text, re.MULTILINE)
        return {sp: dict(re.findall(r"(\w+)=(\w+)", values)) for sp, values in rows}

    for _, our_text, their_text in answers("clrstack -r"):
        ours, theirs = registers(our_text), registers(their_text)
        faulted = re.findall(r"\[FaultingExceptionFrame.*\n(?: .*\n)+(\w{16})", their_text)
        assert ours.keys() == theirs.keys()
        for sp, values in ours.items():
            # Elsewhere dotnet-dump repeats values from further in, since it skips native frames.
            names = theirs[sp] if sp in faulted else ("rsp", "rbp", "rip")
            assert {name: values.get(name) for name in names} == {name: theirs[sp][name] for name in names}


def test_printexception(answers):
    def without_addresses_of_a_fault(text):
        return (
            re.sub(r"\w{16} (\S.*)\+0x\w+", r"\1", re.sub(r"(?m)^ +\w{16} ", "", text)) if "NullRef" in text else text
        )

    assert_same(answers("pe "), change=without_addresses_of_a_fault)


@pytest.mark.parametrize("version", LATEST)
def test_parallelstacks(rtdump, dumps, version):
    def tree(text):
        """Each frame's indentation, count and method, and the groups of threads."""
        frames = re.findall(r"^( +\d+) .*?([^.]+?)(?:\[\[.*\]\])?\(", text, re.MULTILINE)
        return sorted(frames), sorted(sorted(ids.split(",")) for ids in re.findall(r"~~~~ (\S+)", text))

    core = dumps.get(version, "lock-chain").core
    (ours,) = commands.as_text(rtdump, core, "parallelstacks -a")
    assert tree(ours) == tree(dotnet_dump.analyze(core, "parallelstacks -a"))
    assert tree(ours)[1]


def is_of_11(core):
    return "11.0.0" in core.parts


def without_dynamic_names(text):
    """dotnet-dump gives dynamic modules no names."""
    return re.sub(r"(?m)(^0{16} 0{8}|\(Dynamic\).*\n.*\n +\w+|Name:(?=.*\nAttributes: +Reflection)).*", r"\1", text)


def test_domain_and_version(answers, core):
    def without_system_domain(text):
        """On .NET 11 dotnet-dump shows none, and zero for the stub heap that this release lacks."""
        return re.sub(r"(?s)System Domain:.*?(?=Domain 1)|StubHeap:[^\n]*", "", text) if is_of_11(core) else text

    assert_same(
        answers("dumpdomain"), without="^Stage:", change=lambda text: without_system_domain(without_dynamic_names(text))
    )
    assert_same(answers("eeversion"), without=r"^SOS Version|^\.NET|^DATAS")


def test_modules(answers):
    assert_same(answers("clrmodules"), change=without_dynamic_names)
    assert_same(answers("modules"), without=r"vdso|/ld-|^(?!.*\.so)", change=lambda text: re.sub(r" \w{8} ", " ", text))
    # dotnet-dump gives each TypeRef the table number of a TypeDef.
    assert_same(
        answers("dumpmodule"),
        without="^FileReferencesMap",
        change=lambda text: without_dynamic_names(text).replace(" 0x01", " 0x02"),
    )


def test_dumpmt(answers):
    def in_slot_order(text):
        head, rule, rows = text.partition(" Name\n")
        return head + rule + "\n".join(sorted(rows.splitlines(), key=lambda row: row.split()[3:]))

    assert_same(answers("dumpmt"), without="^EEClass:|^LoaderAllocator:|Default ALC|^Canonical:", change=in_slot_order)


def test_dumpclass(answers):
    def token_and_offset(text):
        """The tests of dumpobj compare the values of fields."""
        return re.sub(r"(?m)^\w{16} +(\w{8}) +(\w+) .*", r"\1 \2", text)

    without = r"^Parent|^EEClass:|^First Chunk:|Slots:|>>|^\s*\w{1,8}:\w+$|NYI"
    assert_same(answers("dumpclass"), without=without, change=token_and_offset)


def test_methods(answers, core):
    # On .NET 11 dotnet-dump gives no address for IL that was not replaced, and no tier to a method that has only one.
    assert_same(
        answers("dumpmd", "ip2md"),
        without="^Class:|IL Addr:" if is_of_11(core) else "^Class:",
        change=lambda text: re.sub(r"(?m)(CodeAddr:.*)\(.*", r"\1", text) if is_of_11(core) else text,
    )


@pytest.mark.parametrize("version", [version for version in LATEST if not version.startswith("11.")])
def test_tier_of_a_method_that_asks_for_aggressive_optimization(dumps, version, rtdump):
    core = dumps.get(version, "stacks").core
    [found] = commands.as_text(rtdump, core, "name2ee Fixture.dll Fixtures.Stacks.TailCaller")
    asked = ["dumpmd " + re.search(r"MethodDesc: +(\w+)", found)[1]]
    both = zip(asked, commands.as_text(rtdump, core, *asked), commands.from_dotnet_dump(core, *asked), strict=True)
    assert_same(list(both), without="^Class:")


def test_clru_covers_a_method_with_its_funclets_and_no_more(answers):
    for question, ours, theirs in answers("clru"):
        assert int(re.search(r", size (\w+)", ours)[1], 16) == int(re.search(r"Code size: (\w+)", theirs)[1], 16), (
            question
        )


def test_names_and_tokens(answers):
    def matches(text):
        """dotnet-dump also finds longer names, and leaves out some overloads."""
        found = re.findall(r"Token: +0*(\w+)\n\w+: +(\w+)\n(?:EEClass.*\n)?Name: +(.*)\n(?:JITTED.*: (0\w+))?", text)
        return {name: (token, address, code) for token, address, name, code in found}

    for question, ours, theirs in answers("name2ee", "token2ee"):
        wanted = question.split()[-1] if question.startswith("name2ee") else None
        theirs = {name: rest for name, rest in matches(theirs).items() if wanted in (None, name.partition("(")[0])}
        assert theirs, question
        assert theirs.items() <= matches(ours).items()


def test_memory(answers):
    assert_same(answers("db", "dw", "dc", "dd", "dq"))
