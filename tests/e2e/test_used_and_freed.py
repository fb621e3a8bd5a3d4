"""Structures that the process has used and freed, where a wrong offset can pass on a fresh process."""

import pytest

from dumpmaker.cache import LATEST
from harness.heap import ask

VERSIONS = ["6.0.36", "7.0.20", *LATEST]


@pytest.mark.parametrize("version", VERSIONS)
def test_handles_above_a_freed_block(dumps, version, rtdump):
    core = dumps.get(version, "used-and-freed").core
    kept = [each for each in ask(rtdump, core, "gchandles -type Strong")["handles"] if each["type"] == "Leaky.Kept"]
    assert len(kept) == 500
    assert [root["address"] for root in ask(rtdump, core, f"gcroot -nostacks {kept[-1]['object']}")["roots"]] == [
        kept[-1]["address"]
    ]
    assert ask(rtdump, core, "dumpheap -stat -dead -type Leaky.Kept")["types"] == []


@pytest.mark.parametrize("version", VERSIONS)
def test_pointer_types_have_names(dumps, version, rtdump):
    core = dumps.get(version, "used-and-freed").core
    assert "System.Guid*[]" in [each["name"] for each in ask(rtdump, core, "dumpheap -stat")["types"]]


@pytest.mark.parametrize("version", VERSIONS)
def test_ended_threads_freed_sync_blocks_and_unloaded_assemblies(dumps, version, rtdump):
    dump = dumps.get(version, "used-and-freed")
    assert not rtdump.report(dump.core).errors
    assert ask(rtdump, dump.core, "syncblk")["free"] >= 290
    lists = ask(rtdump, dump.core, "dumpheap -live -short -type List<Leaky.Entry>")["addresses"]
    assert lists == [dump.answers["facts"]["scratch"]]
    assert ask(rtdump, dump.core, "finalizequeue -stat")["heaps"][0]["ready"] == 0
