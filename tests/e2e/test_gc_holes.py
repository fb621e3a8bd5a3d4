"""Bad references, handles, headers and cards. The process does the damage, and writes down where."""

import json
import os
import random

import pytest

from dumpmaker.cache import LATEST
from harness import commands
from harness.damage import Patient
from harness.expect import check_report

WAITING = [
    "hole-field",
    "hole-struct",
    "hole-static",
    "hole-pairs",
    "handle-weak",
    "handle-pinned",
    "card-missing",
    "card-missing-large",
    "card-missing-server",
    "barrier-skipped-freed",
    "barrier-skipped-reused",
    "overrun-text",
    "overrun-header",
    "underrun-length",
]
CRASHING = ["hole-gc-first", "hole-gc-second", "hole-gc-server", "hole-variable", "handle-strong-gc", "barrier-skipped"]


def cases():
    """Each scenario on two releases, or on all of them with RTDUMP_ALL_RELEASES."""
    for index, scenario in enumerate(WAITING + CRASHING):
        for turn in range(len(LATEST) if os.environ.get("RTDUMP_ALL_RELEASES") else 2):
            producer = "kernel" if scenario in CRASHING and turn % 2 else "heap"
            yield LATEST[(index + turn) % len(LATEST)], scenario, producer


def leading(rtdump, dump):
    report = rtdump.report(dump.core)
    check_report(report, dump)
    assert report["findings"][0]["id"] == dump.answers["findings"][0]["id"]
    return report


@pytest.mark.parametrize("version, scenario, producer", list(cases()))
def test_the_damaged_word_leads_the_report(dumps, version, scenario, producer, rtdump):
    leading(rtdump, dumps.get(version, scenario, producer))


def some_dump(dumps, scenario):
    return dumps.get(*next(case for case in cases() if case[1] == scenario))


def test_one_field_gives_one_signature_whichever_method_started_the_collection(dumps, rtdump):
    def signature(scenario):
        return rtdump.report(some_dump(dumps, scenario).core)["signature"]

    assert {
        signature(scenario) for scenario in ("hole-gc-first", "hole-gc-second", "hole-gc-server", "hole-field")
    } == {"object.bad-reference | Holes.Holder.Item"}
    assert signature("barrier-skipped") == "object.bad-reference | Holes.Holder.Entry"


def test_overrun_gives_the_bytes_that_it_wrote(dumps, rtdump):
    dump = some_dump(dumps, "overrun-text")
    report = leading(rtdump, dump)
    assert bytes.fromhex(report["findings"][0]["evidence"]["written"]).decode() == dump.answers["facts"]["written"][:32]
    assert report["signature"] == "object.bad-method-table | overrun of System.Char[]"


def test_verifyheap_names_the_field_that_lacks_its_card(dumps, rtdump):
    [answer] = commands.as_json(rtdump, some_dump(dumps, "card-missing").core, "verifyheap")
    [error] = answer["errors"]
    assert error["failure"] == "MissingCard"
    assert "Holes.Holder.Item" in error["reason"]


def test_the_whole_heap_is_checked_unless_quick_and_then_every_result_says_so(dumps, rtdump):
    dump = dumps.get(LATEST[-1], "hole-far")
    leading(rtdump, dump)
    quick = rtdump.report(dump.core, "--quick")
    assert quick.errors == []
    assert [check["status"] for check in quick["checks"] if check["id"] == "heap"] == ["partial"]
    for arguments in (["--quick"], ["triage", "--quick", "--json"]):
        assert "stopped after 256 MiB" in rtdump.run(*arguments, dump.core).stdout, arguments
    assert "1 without a finding was checked only in part" in rtdump.run("triage", "--quick", dump.core).stdout


def report_with(rtdump, patient, words):
    """The report on a core that has other words at some addresses."""
    with patient.patched(*((patient.offset_of(at), word.to_bytes(8, "little")) for at, word in words.items())) as core:
        return rtdump.report(core)


def test_other_holders_and_neighbours_of_a_bad_value(dumps, rtdump, tmp_path):
    dump = dumps.get(LATEST[-1], "heap-census")
    patient = Patient(dump.core, tmp_path)
    slot = int(dump.answers["facts"]["references"][0]["address"], 16)
    number = int(dump.answers["facts"]["objects"][402]["address"], 16) + 8
    value = 0x1234_5678_9ABC_DEF0
    evidence = report_with(rtdump, patient, {slot: value, number: value})["findings"][0]["evidence"]
    [holder] = evidence["other_holders"]
    assert holder["address"] == hex(number)
    assert "Holes.Entry" in holder["description"]
    around = {int(word["address"], 16): int(word["value"], 16) for word in evidence["around"]}
    assert around == {at: value if at == slot else patient.word(at) for at in range(slot - 16, slot + 24, 8)}


@pytest.mark.parametrize("version", ["10.0.12", "11.0.0"])
def test_a_background_sweep_excuses_dead_objects_only(dumps, version, rtdump, tmp_path):
    dump = dumps.get(version, "sweep-paused")
    sound = rtdump.report(dump.core)
    assert sound.errors == []
    assert ["sweeping" in check["reason"] for check in sound["checks"] if check["id"] == "heap"] == [True]
    victims = [int(one["address"], 16) for one in dump.answers["facts"]["live"]]
    patient = Patient(dump.core, tmp_path)
    text = int.from_bytes(b"overrun!", "little")
    for words in (dict.fromkeys(victims, text), {victim + 8: victim + 16 for victim in victims}):
        found = report_with(rtdump, patient, words).errors
        assert {int(finding["evidence"]["address"], 16) for finding in found} == set(words)


def damaged(chance, word):
    """What stray writes and wrong arithmetic leave."""
    return chance.choice(
        [
            chance.getrandbits(64),
            int.from_bytes(bytes(chance.choices(b"abcdefgh ", k=8)), "little"),
            chance.randrange(1, 1 << 16),
            word + chance.choice([1, 4, 8, 16]),
            word ^ 1 << chance.randrange(64),
        ]
    )


def random_damage(chance, facts, word_at):
    """The address, its new word, and the id and evidence that must lead the report."""
    kind = chance.choice(["references", "objects", "handles"])
    item = chance.choice(facts[kind])
    address = int(item["address"], 16)
    if kind == "references":
        return address, damaged(chance, word_at(address)), "object.bad-reference", item
    if kind == "handles":
        return address, damaged(chance, word_at(address)), "handle.bad-target", {"handle": item["address"]}
    # A small change to a header leaves a hash code or a lock, so only whole words are written there.
    if chance.random() < 0.5:
        return address - 8, chance.getrandbits(64), "object.bad-header", item
    return address, chance.getrandbits(64), "object.bad-method-table", item


@pytest.mark.parametrize("version", LATEST)
def test_random_damage_leads_the_report(dumps, version, every_build, tmp_path):
    """RTDUMP_HEAP_DAMAGE_CASES says how many words to damage in all, one at a time."""
    count = int(os.environ.get("RTDUMP_HEAP_DAMAGE_CASES", "120")) // len(LATEST)
    chance = random.Random(f"{os.environ.get('RTDUMP_SEED', '1')} {version}")
    dump = dumps.get(version, "heap-census-server" if LATEST.index(version) % 2 == 0 else "heap-census")
    patient = Patient(dump.core, tmp_path)
    facts = dump.answers["facts"]
    missed, harmless = [], 0
    for number in range(count):
        address, word, expected, evidence = random_damage(chance, facts, patient.word)
        rtdump = every_build[number % len(every_build)]
        lead = (report_with(rtdump, patient, {address: word}).errors or [{"id": None, "evidence": {}}])[0]
        if lead["id"] == expected and evidence.items() <= lead["evidence"].items():
            continue
        # One flipped bit can turn a reference into that to another object. Whether it did depends on the addresses.
        harmless += lead["id"] is None and is_object(rtdump, dump.core, word)
        missed.append(f"{expected} at {address:#x}: {word:#x} gave {lead['id']}")
    print(json.dumps({"cases": count, "missed": missed, "other objects": harmless}))
    assert len(missed) == harmless, missed


def is_object(rtdump, core, address):
    [answer] = commands.as_json(rtdump, core, f"verifyobj {address:x}")
    return answer["errors"] == []
