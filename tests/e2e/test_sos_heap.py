"""The heap's commands against what the process knew of itself, on sound heaps and on damaged ones."""

import shutil
import struct
from collections import Counter

import pytest

from dumpmaker.cache import LATEST
from harness.heap import ask, text

EVERY_MAJOR = ["3.1.32", "5.0.17", "6.0.36", "7.0.20", *LATEST]


def field_values(answer):
    return {field["name"]: field.get("threads", field["value"]) for field in answer["fields"]}


def path_types(root):
    return [step["type"] for step in root["path"]]


@pytest.mark.parametrize("version", EVERY_MAJOR)
def test_fields_hold_what_the_program_stored(dumps, version, rtdump):
    dump = dumps.get(version, "objects")
    facts = dump.answers["facts"]
    answer = ask(rtdump, dump.core, f"dumpobj {facts['counted_animal']}")
    values = field_values(answer)
    stored = {"Age": -5_000_000_000, "Tame": 1, "Initial": ord("A"), "Mood": -3, "Legs": 200, "Depth": -300}
    stored |= {"Hairs": 4_000_000_000, "Cells": 18 * 10**18, "Mass": "-2.250000", "Chip": "0x1234", "Diet": 2}
    stored |= {"Food": 12, "Nothing": "0x0", "Population": 1234, "Meals": 77, "LastMeal": 78}
    stored |= {"Favourite": [{"os_id": dump.thread("keeper")["os_id"], "value": facts["by_thread_static"]}]}
    assert {name: values[name] for name in stored} == stored
    assert ask(rtdump, dump.core, f"dumpobj {values['Motto']}")["string"] == "feed us"
    types = {field["name"]: field["method_table"] for field in answer["fields"]}
    for name, inner, value in [("Tag", "Number", 42), ("FirstTag", "Number", 1), ("Record", "value", 9)]:
        assert field_values(ask(rtdump, dump.core, f"dumpvc {types[name]} {values[name]}"))[inner] == value
    elements = ask(rtdump, dump.core, f"dumparray -start 4 {facts['grid']}")["elements"]
    assert [(element["index"], element["value"]) for element in elements] == [("[1][1]", 5), ("[1][2]", 6)]
    assert "line one\\n\\x1b[31mé" in text(rtdump, dump.core, f"dumpobj {facts['text']}")


def test_strings_option_keeps_the_other_filters(dumps, rtdump):
    core = dumps.get(LATEST[-1], "objects").core
    tables = {each["name"]: each["method_table"] for each in ask(rtdump, core, "dumpheap -stat")["types"]}
    assert ask(rtdump, core, f"dumpheap -stat -strings -mt {tables['System.String']}")["strings"]
    assert ask(rtdump, core, f"dumpheap -stat -strings -mt {tables['System.Object']}")["strings"] == []


@pytest.mark.parametrize("version", EVERY_MAJOR)
def test_each_kind_of_root(dumps, version, rtdump):
    dump = dumps.get(version, "objects")
    facts, keeper = dump.answers["facts"], dump.thread("keeper")["os_id"]

    def roots(name, *options):
        return ask(rtdump, dump.core, " ".join(["gcroot", *options, facts[name]]))["roots"]

    (static,) = roots("by_static", "-nostacks")
    assert path_types(static)[-4:] == ["Zoo.Link", "System.Object[]", "Zoo.Link", "Zoo.Link"]
    assert [step["through"] for step in static["path"]][-3:] == ["field: Next", "element: 1", "field: Next"]
    assert static["path"][1]["through"] == "static variable: Fixtures.Objects.kept"
    assert roots("by_key", "-nostacks")[0]["path"][-1]["through"] == "dependent handle"
    assert len(roots("by_thread_static", "-nostacks")) == 1
    assert roots("by_stack", "-nostacks") == roots("garbage", "-nostacks") == []
    assert (keeper, version not in LATEST) in [(root["os_id"], root["conservative"]) for root in roots("by_stack")]
    mortals = ask(rtdump, dump.core, "dumpheap -short -type Zoo.Mortal")["addresses"]
    kinds = [root["kind"] for at in mortals for root in ask(rtdump, dump.core, f"gcroot -nostacks {at}")["roots"]]
    # Of the five that were abandoned, one is in its finalizer.
    assert (kinds.count("finalizer root"), len(kinds)) == (4, 5)


@pytest.mark.parametrize("version", LATEST)
def test_held_locks_and_the_living(dumps, version, rtdump):
    dump = dumps.get(version, "objects", "kernel")
    facts, keeper = dump.answers["facts"], dump.thread("keeper")["os_id"]
    locks = ask(rtdump, dump.core, "syncblk -locks")["locks"]
    assert {lock["object"]: lock["owner"] for lock in locks} == {facts["thin_lock"]: keeper, facts["fat_lock"]: keeper}
    live, dead, every = (
        set(ask(rtdump, dump.core, f"dumpheap -short -type Zoo.Link {option}")["addresses"])
        for option in ("-live", "-dead", "")
    )
    assert live >= {address for name, address in facts.items() if name.startswith("by_")}
    assert live == every - dead
    assert ask(rtdump, dump.core, "dumpheap -stat -dead -type System.Char[]")["count"] > 0


@pytest.mark.parametrize("version", LATEST)
def test_counts_stay_exact_with_an_orphan_thread(dumps, version, rtdump):
    """The orphan has memory to allocate from, which a walk must know of to step over it."""
    dump = dumps.get(version, "orphan-running")
    listing = ask(rtdump, dump.core, "dumpheap")
    assert listing["skipped"] == []
    verdict = ask(rtdump, dump.core, "verifyheap")
    assert (verdict["errors"], verdict["count"]) == ([], len(listing["objects"]))


@pytest.mark.parametrize("version", LATEST)
def test_work_that_waits_for_the_pool(dumps, version, rtdump):
    answer = ask(rtdump, dumps.get(version, "pool-backlog").core, "threadpool -wi")
    assert (answer["workers"], answer["running"], answer["most"]) == (1, 1, 1)
    assert Counter(item["queue"] for item in answer["work_items"]) == {"[Global]": 100, "[Local]": 3}


def overwritten(core, folder, address, content):
    """A copy of the core, with other bytes at that address."""
    copy = shutil.copy(core, folder / "core")
    with open(copy, "r+b") as file:
        table, count = struct.unpack("<32xQ16xH", file.read(58))
        file.seek(table)
        for kind, offset, start, size in list(struct.iter_unpack("<I4xQQ8xQ16x", file.read(56 * count))):
            if kind == 1 and start <= address < start + size:
                file.seek(offset + address - start)
                file.write(content)
                return copy
    pytest.fail(f"the core holds nothing at {address:x}")


@pytest.mark.parametrize(
    "victim, offset, content, failure",
    [
        ("animal", 0, b"XXXXXXXX", "InvalidMethodTable"),
        ("animal", 0, bytes(8), "InvalidMethodTable"),
        ("numbers", 8, b"\xff\xff\xff\x7f", "ObjectTooLarge"),
    ],
)
def test_walk_loses_only_the_damaged_object(dumps, tmp_path, victim, offset, content, failure, rtdump):
    dump = dumps.get("10.0.12", "objects")
    address = dump.answers["facts"][victim]
    core = overwritten(dump.core, tmp_path, int(address, 16) + offset, content)
    before, after = (ask(rtdump, each, "dumpheap") for each in (dump.core, core))
    place = [each["address"] for each in before["objects"]].index(address)
    previous, _, following = before["objects"][place - 1 : place + 2]
    assert after["objects"] == before["objects"][:place] + before["objects"][place + 1 :]
    assert [(each["start"], each["end"], each["previous_object"]) for each in after["skipped"]] == [
        (address, following["address"], previous["address"])
    ]
    assert f"from {address[2:]} to {following['address'][2:]}" in text(rtdump, core, "dumpheap -stat")
    for command in ("verifyheap", f"verifyobj {address}"):
        assert failure in [error["failure"] for error in ask(rtdump, core, command)["errors"]]
    assert ask(rtdump, core, f"gcroot -nostacks {address}")["count"] == 1


@pytest.mark.parametrize(
    "offset, word, failure",
    [
        (8, lambda victim: struct.pack("<Q", 0x1000), "InvalidObjectReference"),
        (8, lambda victim: struct.pack("<Q", victim + 16), "InvalidObjectReference"),
        (8, lambda victim: struct.pack("<Q", victim + 1), "ObjectReferenceNotPointerAligned"),
        (-4, lambda victim: struct.pack("<I", 0x0800_0001), "SyncBlockMismatch"),
        (-4, lambda victim: struct.pack("<I", 0x5858), "InvalidThinlock"),
    ],
)
def test_damage_inside_an_object(dumps, tmp_path, offset, word, failure, rtdump):
    dump = dumps.get("10.0.12", "objects")
    victim = int(dump.answers["facts"]["by_handle"], 16)
    core = overwritten(dump.core, tmp_path, victim + offset, word(victim))
    for command in ("verifyheap", f"verifyobj {victim:x}"):
        errors = ask(rtdump, core, command)["errors"]
        assert [(error["failure"], error["offset"]) for error in errors] == [(failure, offset)]
    assert ("<--" in text(rtdump, core, f"dumpobj {victim:x}")) == (offset > 0)


def test_segment_that_claims_gigabytes(dumps, tmp_path, rtdump):
    dump = dumps.get("10.0.12", "objects")
    segments = ask(rtdump, dump.core, "eeheap -gc")["segments"]
    (large,) = (segment for segment in segments if segment["generation"] == "large")
    # A segment's first word is the end of its objects.
    core = overwritten(dump.core, tmp_path, int(large["address"], 16), struct.pack("<Q", (1 << 47) - 8))
    before, after = (ask(rtdump, each, "dumpheap -stat") for each in (dump.core, core))
    assert after["types"] == before["types"]
    assert "claims more than its memory" in after["warnings"][0]


@pytest.mark.parametrize(
    "producer, command, cause",
    [
        ("mini", "dumpheap -stat", "does not hold the GC heap"),
        ("heap", "dumpobj 1000", "holds no memory"),
        ("heap", "dumpheap -mt 1234", "no MethodTable"),
        ("heap", "dumpheap -gen 7", "-gen takes"),
        ("heap", "dumparray {animal}", "no array"),
        ("heap", "dumpobj {animal}+10", "no object"),
        ("heap", "gcroot 1000", "no object of the GC heap"),
    ],
)
def test_refusal_gives_its_cause(dumps, producer, command, cause, rtdump):
    dump = dumps.get("10.0.12", "objects", producer)
    result = rtdump.run("sos", dump.core, "-c", command.format(**dump.answers["facts"]))
    assert result.returncode != 0
    assert cause in result.stderr
    assert result.stderr.count("\n") == 1


def test_heap_in_the_middle_of_a_collection_is_not_called_damaged(dumps, rtdump):
    core = dumps.get("10.0.12", "gc-paused").core
    assert "a GC is moving objects" in rtdump.run("sos", core, "-c", "verifyheap").stderr
    answer = ask(rtdump, core, "dumpheap -stat")
    assert "a GC is moving objects" in answer["warnings"][0]
    assert answer["count"] > 0


def test_objects_beside_a_damaged_one(dumps, rtdump):
    dump = dumps.get(LATEST[-1], "object-overrun")
    evidence = dump.answers["findings"][0]["evidence"]
    answer = ask(rtdump, dump.core, f"listnearobj {evidence['address']}")
    assert (answer["before"]["address"], answer["current"]) == (evidence["previous_object"], None)
    assert answer["damaged"] == evidence["address"]
    assert int(answer["next"]["address"], 16) > int(evidence["address"], 16)
