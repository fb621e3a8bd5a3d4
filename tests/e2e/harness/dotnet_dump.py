"""Microsoft's dotnet-dump, as an independent reader of the same file."""

import functools
import re
from dataclasses import dataclass

from dumpmaker import cache

THREAD_ROW = re.compile(r"^ *(?:\d+|XXXX) +(\d+) +([0-9a-f]+) ([0-9A-F]{16}) ", re.MULTILINE)
STACK_HEADING = re.compile(r"^OS Thread Id: 0x([0-9a-f]+).*$", re.MULTILINE)
FRAME_ROW = re.compile(r"^[0-9A-F]{16} ([0-9A-Fa-f]{16}) (.*?)(?: \[(\S+) @ (\d+)\])? *$", re.MULTILINE)


@dataclass(frozen=True)
class Frame:
    ip: str
    name: str
    file: str | None
    line: int | None


@functools.cache
def analyze(core, *commands):
    """The output of those SOS commands."""
    options = [word for command in (*commands, "exit") for word in ("-c", command)]
    return cache.run_tool(*cache.dotnet_dump(), "analyze", core, *options)


def threads_and_stacks(core):
    return analyze(core, "clrthreads", "clrstack -all")


def threads(core):
    """(OS id, managed id, address) for each Thread that has an OS thread."""
    rows = THREAD_ROW.findall(threads_and_stacks(core))
    return {(int(os_id, 16), int(managed), hex(int(address, 16))) for managed, os_id, address in rows if os_id != "0"}


def stacks(core):
    """Managed frames by OS id."""
    _, *parts = STACK_HEADING.split(threads_and_stacks(core))
    return {int(os_id, 16): list(managed_rows(rows)) for os_id, rows in zip(parts[::2], parts[1::2], strict=True)}


def managed_rows(text):
    """Rows such as [InlinedCallFrame] are the runtime's markers, and are left out."""
    for ip, name, file, line in FRAME_ROW.findall(text):
        if not name.startswith("["):
            yield Frame(hex(int(ip, 16)), name, file or None, int(line) if line else None)
