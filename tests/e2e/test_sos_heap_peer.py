"""The heap's commands print what dotnet-dump prints. docs/sos.md explains what is left out of the comparison."""

import re

import pytest

from dumpmaker.cache import LATEST
from harness import dotnet_dump, heap

# Each command, with the patterns that pick its values from either program's text.
ON_ANY_HEAP = {
    "dumpheap": [heap.OBJECT, heap.TYPE_TOTAL, r"^Total .*"],
    "dumpheap -stat -type Task<": [heap.TYPE_TOTAL],
    "dumpheap -short -min 200 -max 400": [r"^[0-9a-f]{12}$"],
    "dumpheap -stat -gen gen1": [heap.TYPE_TOTAL],
    "dumpheap -stat -gen poh": [heap.TYPE_TOTAL],
    "dumpheap -stat -strings -min 60 -max 140": [r"^ +(\d+) +([\d,]+) (System\.[\w.]+)$"],
    "eeheap -gc": [heap.SEGMENT, r"^GC \w+ Heap Size.*", r"^Number of GC Heaps.*"],
    "gchandles": [heap.HANDLE, r"^    \w[\w ]+ Handles: +\d+", r"^([0-9a-f]{16}) +(\d+) +(\d+) (.+)$"],
    "verifyheap": [r"^[\d,]+ objects verified, 0 errors"],
    "finalizequeue": [heap.OBJECT, heap.TYPE_TOTAL, r"^Ready for finalization .*"],
    "dumpstackobjects": [heap.STACK_OBJECT],
    "dumpasync": [heap.ASYNC_FRAME],
    "dumpasync --stats": [r"^([0-9a-f]{16}) (\d+) +(.+)$"],
    "dumpexceptions": [r"^ +([0-9a-f]{12}) +([0-9a-f]{12}) (.+)$", r"^ +Total: .*"],
    "threadpool": [r"^(?:CPU|Worker).*"],
    "syncblk -all": [heap.SYNC_BLOCK, r"^(?:Total|Free) +\d+$"],
}
HEADER = r"^ *((?:Name|MethodTable|Size|Array|File|Element Methodtable):) +(.*)$"
ROOTED_BY_HANDLES = ["by_static", "by_struct", "by_handle", "by_key", "pinned"]


def on_known_objects(version, facts):
    questions = {
        "dumpheap -thinlock": [r"^ +([0-9a-f]{12}) +([0-9a-f]{12}) +(?:0x)?([0-9a-f]+) +(\d+)"],
        "dumpheap -live -type Zoo.Animal": [heap.OBJECT],
        f"objsize {facts['animal']}": [heap.OBJECT, heap.TYPE_TOTAL],
        f"verifyobj {facts['animal']}": [r"^object .* is a valid object"],
        f"dumparray -details {facts['tags']}": [HEADER, heap.ELEMENT, heap.FIELD],
    }
    for name in ("numbers", "names", "grid"):
        questions[f"dumparray {facts[name]}"] = [HEADER, heap.ELEMENT]
    for name in ("animal", "large", "garbage"):
        questions[f"gcwhere {facts[name]}"] = [r"^(\w{12}) +(\d+) +(\w+) +(\w+) +(\S+) +(\S+) +(\S+)"]
    for name in ("animal", "boxed", "by_key"):
        questions[f"listnearobj {facts[name]}"] = [r"^(Before|Current|Next): +(\w+) (\d+) \S+ +(\S+)", r"^Heap local.*"]
    # On .NET 11 dotnet-dump lists nothing for a multicast delegate.
    if not version.startswith("11."):
        questions[f"dumpdelegate {facts['delegate']}"] = [r"^([0-9a-f]{16}) ([0-9a-f]{16}) (.+)$"]
    for name in ROOTED_BY_HANDLES:
        questions[f"gcroot -nostacks {facts[name]}"] = [r"^    \w{16} \(\w+ handle\)", r"-> (\w+) +(\S[^(\n]*\w\S*)"]
    # dotnet-dump's dumpobj crashes on .NET 10.
    if not version.startswith("10."):
        instance_field = heap.FIELD.replace("instance|static", "instance")
        for name in ("animal", "counted_animal", "boxed", "text"):
            questions[f"dumpobj {facts[name]}"] = [HEADER, instance_field]
    return questions


def check_agreement(rtdump, core, questions):
    theirs = heap.peer_answers(core, tuple(questions))
    for command, patterns in questions.items():
        ours = heap.text(rtdump, core, command)
        for pattern in patterns:
            assert heap.rows(pattern, ours) == heap.rows(pattern, theirs[command]), command


@pytest.mark.parametrize(
    "version, scenario",
    [*((version, "objects") for version in LATEST), ("9.0.23", "objects-server"), ("8.0.34", "objects-segments")],
)
def test_known_objects(dumps, version, scenario, rtdump):
    dump = dumps.get(version, scenario)
    check_agreement(rtdump, dump.core, ON_ANY_HEAP | on_known_objects(version, dump.answers["facts"]))


@pytest.mark.parametrize("version", LATEST)
def test_web_service_under_load(dumps, version, rtdump):
    dump = dumps.at_rest(version, "web-service")
    # On .NET 11 dotnet-dump gives a recursion of 1 to a lock that nobody holds, and counts no runtime async.
    on_eleven = {
        "dumpasync --stats": [r"^([0-9a-f]{16}) (\d+) +(?!.*RuntimeAsyncTask)(\S.*)$"],
        "syncblk -all": [heap.SYNC_BLOCK.replace(r"+(\d+) ([0-9A-F]{16}) +(\w+)", r"+\d+ (\w{16}) +(\w+)")],
    }
    check_agreement(rtdump, dump.core, ON_ANY_HEAP | (on_eleven if version.startswith("11.") else {}))
    totals = heap.ask(rtdump, dump.core, "dumpasync --stats --type AwaitDelivery")["types"]
    assert [total["count"] for total in totals] == [dump.answers["facts"]["waiters"]]


def test_big_segment_that_is_cut_inside_free_space(dumps, rtdump):
    dump = dumps.get("10.0.12", "swept-segment")
    (free,) = heap.ask(rtdump, dump.core, "dumpheap -stat -type Free")["types"]
    assert free["size"] > 48 << 20
    questions = {"dumpheap -stat": [heap.TYPE_TOTAL], "verifyheap": ON_ANY_HEAP["verifyheap"]}
    check_agreement(rtdump, dump.core, questions)
    facts = dump.answers["facts"]
    (root,) = heap.ask(rtdump, dump.core, f"gcroot -nostacks {facts['last']}")["roots"]
    assert sum(step["type"] == "Zoo.Link" for step in root["path"]) == facts["run_length"]


def test_damaged_object(dumps, rtdump):
    dump = dumps.get("10.0.12", "object-overrun")
    failure = r"^(\w{12}) +(\w{12}) +(\w+) +(Object .*?) *$"
    theirs = heap.peer_answers(dump.core, ("verifyheap",))["verifyheap"]
    ours = heap.text(rtdump, dump.core, "verifyheap")
    assert heap.rows(failure, ours) == heap.rows(failure, theirs)
    assert re.search(r" (\d+) errors", ours)[1] == re.search(r" (\d+) errors", theirs)[1]


def test_continuation_types_without_metadata(dumps, rtdump):
    core = dumps.get("11.0.0", "awaiting-pipe").core
    command = "dumpheap -stat -type Continuation_"
    ours = rtdump.run("sos", core, "-c", command, "-c", "verifyheap").stdout
    rows = [
        set(re.findall(r"(?m)^\w{12} +\d+ +\d+ Continuation_.*", text))
        for text in (ours, dotnet_dump.analyze(core, command))
    ]
    assert rows[0] == rows[1] != set()
    assert "No heap corruption detected." in ours


def test_multicast_delegate_on_11(dumps, rtdump):
    dump = dumps.get("11.0.0", "objects")
    listing = heap.text(rtdump, dump.core, f"dumpdelegate {dump.answers['facts']['delegate']}")
    assert re.findall(r"(\S+)\(\)", listing) == ["Ledger.Invoice.Total", "Ledger.Receipt.Print", "System.Console.Read"]
