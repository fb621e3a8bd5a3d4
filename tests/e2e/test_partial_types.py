"""Mini dumps hold many MethodTables without their class or their canonical table."""

import pytest

from dumpmaker.cache import LATEST
from harness.commands import as_json
from harness.damage import Patient


def tables_in_both(dumps, version, rtdump):
    """The mini dump, and what dumpmt says of each table in a heap dump of the same process and in it."""
    both = dumps.together(version, "objects", ["heap", "mini"])
    [listing] = as_json(rtdump, both["heap"].core, "dumpheap -stat")
    commands = [f"dumpmt {entry['method_table']}" for entry in listing["types"]]
    whole, partial = (as_json(rtdump, both[kind].core, *commands, may_fail=True) for kind in ("heap", "mini"))
    return both["mini"].core, [pair for pair in zip(whole, partial, strict=True) if not pair[1]["error"]]


@pytest.mark.parametrize("version", LATEST)
def test_every_value_is_right_or_unknown(dumps, version, rtdump):
    _, pairs = tables_in_both(dumps, version, rtdump)
    assert any(answer.get("method_count", 0) is None for _, answer in pairs)
    for right, answer in pairs:
        assert right["name"].startswith((answer.pop("name") or "").split("?")[0])
        assert all(value in (None, right.get(key)) for key, value in answer.items()), (right, answer)


def test_instantiation_is_not_named_after_the_module_that_lists_it(dumps, rtdump, tmp_path):
    """Before .NET 9 only the canonical table tells. The patch makes what a collectible type argument would."""
    core, pairs = tables_in_both(dumps, "8.0.34", rtdump)
    table = next(a for _, a in pairs if "canonical" in a and a["class"] is None and a["name"].startswith("System."))
    other = next(right["module"] for right, _ in pairs if right["name"].startswith("Fixtures."))
    patient, address = Patient(core, tmp_path), int(table["address"], 16)
    [slot] = [at for at in range(address, address + 40, 8) if patient.word(at) == int(table["module"], 16)]
    with patient.patched((patient.offset_of(slot), int(other, 16).to_bytes(8, "little"))) as changed:
        [answer] = as_json(rtdump, changed, table["command"])
    assert (answer["module"], answer["name"]) == (None, None)
