"""One pointer of a real dump is damaged at random; the report must lead with it.

The process itself wrote down where its pointers lie. RTDUMP_DETECTION_CASES says how many to damage, and
RTDUMP_SEED chooses others. Run with -s to see the tally.
"""

import os
import random
from collections import Counter

from dumpmaker.cache import LATEST
from harness.damage import TEXTS, Patient
from harness.program import builds

KINDS = ["chunk", "method-table", "class", "precode", "thread"]
WAYS = ["zeroed", "flipped", "swapped", "cycle", "text"]
PRODUCERS = ["heap", "kernel"]
CASES = int(os.environ.get("RTDUMP_DETECTION_CASES", "300"))
REQUIRED_RATE = 0.99


def damaged_value(way, patient, pointers, index, chance):
    holder, slot = pointers[index]
    if way == "flipped":
        return patient.word(slot) ^ 1 << chance.randrange(64)
    if way == "swapped":
        return patient.word(chance.choice(pointers)[1])
    if way == "cycle":
        # The list is in the order of the links, so an earlier holder is often a predecessor.
        return pointers[max(0, index - chance.choice([0, 0, 1, 2]))][0]
    return int.from_bytes(chance.choice(TEXTS), "little") if way == "text" else 0


def choose_damage(kind, way, patient, census, chance):
    while True:
        field = chance.choice([field for field in census if field.startswith(kind + ".")])
        index = chance.randrange(len(census[field]))
        holder, slot = census[field][index]
        value = damaged_value(way, patient, census[field], index, chance)
        if value != patient.word(slot):
            return field, holder, slot, value


def names_the_word(finding, field, holder, slot):
    """A precode's finding gives its entry point, and its id says which of the two words is wrong."""
    evidence = finding["evidence"]
    if field.startswith("precode."):
        return finding["id"] == field.replace(".", ".wrong-") and evidence["address"] == hex(holder)
    return evidence.get("field_address", evidence.get("address")) == hex(slot)


def leading_corruption(report):
    """A kernel core is taken with a SIGABRT from outside, which is reported too."""
    return next((finding for finding in report.errors if finding["id"] not in ("crash.signal", "hang.timeout")), None)


def try_dump(rtdump, dump, folder, numbers, seed):
    """Yields each case's field, and what went wrong or None."""
    patient = Patient(dump.core, folder)
    assert leading_corruption(rtdump.report(patient.path)) is None
    census = {
        field: [(int(holder, 16), int(slot, 16)) for holder, slot in pointers]
        for field, pointers in dump.answers["facts"]["pointers"].items()
    }
    for number in numbers:
        chance = random.Random(f"{seed} {number}")
        way = chance.choice(WAYS)
        field, holder, slot, value = choose_damage(chance.choice(KINDS), way, patient, census, chance)
        with patient.patched((patient.offset_of(slot), value.to_bytes(8, "little"))) as core:
            finding = leading_corruption(rtdump.report(core))
        case = f"{dump.folder} {field} {way} at {slot:#x}, from {patient.word(slot):#x} to {value:#x}"
        found = finding and names_the_word(finding, field, holder, slot)
        yield field, None if found else f"{case}: {finding['message'] if finding else 'no finding'}"


def test_damaged_pointer_leads_the_report(dumps, tmp_path):
    rtdump, seed = builds()["plain"], os.environ.get("RTDUMP_SEED", "1")
    subjects = [dump for version in LATEST for dump in dumps.together(version, "census", PRODUCERS).values()]
    outcomes = [
        outcome
        for first, dump in enumerate(subjects)
        for outcome in try_dump(rtdump, dump, tmp_path, range(first, CASES, len(subjects)), seed)
    ]
    misses = [miss for _, miss in outcomes if miss]
    tried, found = Counter(field for field, _ in outcomes), Counter(field for field, miss in outcomes if not miss)
    print(*misses, *(f"{field}: {found[field]} of {tried[field]}" for field in sorted(tried)), sep="\n")
    print(f"{found.total()} of {tried.total()} were reported at the right address")
    # A small sample may fall a little short by chance.
    assert len(misses) <= (1 - REQUIRED_RATE) * CASES + (2 if CASES < 1000 else 0)
