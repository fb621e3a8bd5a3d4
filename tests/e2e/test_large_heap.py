"""A heap large enough for the report to walk it on all processors, two segments at a time."""

import re
import shutil

from dumpmaker.cache import LATEST
from harness import dotnet_dump
from harness.tools import run_tool


def file_offset(core, address):
    headers = re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+)", run_tool("eu-readelf", "--program-headers", core))
    segments = [[int(number, 16) for number in header] for header in headers]
    return next(offset + address - start for offset, start, size in segments if start <= address < start + size)


def test_every_object_is_counted_and_each_damaged_one_is_found(dumps, rtdump, tmp_path):
    core = dumps.get(LATEST[-1], "large-heap").core
    listing = dotnet_dump.analyze(core, "dumpheap -type System.Byte[] -min 123 -max 123", "dumpheap -stat")
    total = int(re.findall(r"Total ([\d,]+) objects", listing)[-1].replace(",", ""))
    checks = {check["id"]: check for check in rtdump.report(core)["checks"]}
    assert (checks["heap"]["status"], checks["heap"]["examined"]) == ("ran", total)

    arrays = [int(address, 16) for address in re.findall(r"^ +([0-9a-f]{12}) +[0-9a-f]{12} +123 *$", listing, re.M)]
    victims = arrays[:: len(arrays) // 20]
    damaged = shutil.copy(core, tmp_path / "core")
    with open(damaged, "r+b") as file:
        for address in victims:
            file.seek(file_offset(core, address))
            file.write(b"AAAAAAAA")
    found = rtdump.report(damaged).findings("object.bad-method-table")
    assert sorted(int(finding["evidence"]["address"], 16) for finding in found) == sorted(victims)
