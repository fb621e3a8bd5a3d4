"""NativeAOT programs, as binutils and their own section table describe them."""

import bisect
import functools
import re
import struct

from dumpmaker import aot

from .tools import run_tool

METADATA, TYPE_MAP, STACK_TRACE = 313, 301, 327


def program(name):
    return aot.published(name) / "bin" / "Bakery"


def symbol_file(name):
    return aot.published(name) / "symbols" / "Bakery.dbg"


def with_symbols(name):
    """rtdump's options that supply the symbol file."""
    return ("--search", symbol_file(name).parent)


@functools.cache
def symbols(name):
    """Addresses and names, in order."""
    rows = (line.split(" ", 2) for line in run_tool("nm", "-n", "--defined-only", symbol_file(name)).splitlines())
    return [(int(address, 16), symbol) for address, _, symbol in rows]


def symbols_at(name, offset):
    """All names of the function that holds that offset of the program."""
    table = symbols(name)
    start = table[bisect.bisect(table, (offset + 1,)) - 1][0]
    return [symbol for _, symbol in table[bisect.bisect(table, (start,)) : bisect.bisect(table, (start + 1,))]]


def letters(name):
    return re.sub(r"[^A-Za-z0-9]", "", name)


def is_symbol_of(symbol, method):
    """The compiler turns punctuation into underscores, and adds the assembly, type arguments and a serial number."""
    while (shorter := re.sub(r"<[^<>]*>", "", symbol)) != symbol:
        symbol = shorter
    plain = letters(re.sub(r"(\[[\w,]+\])?\(.*", "", method))
    plain = re.sub("^SystemBoolean", "SystemBool", plain)
    plain = re.sub("^SystemByte", "SystemUInt8", re.sub("^SystemSByte", "SystemInt8", plain))
    # System.String and its like have no namespace in a symbol.
    return bool(re.search(rf"({plain}|^{plain.removeprefix('System')})\d*$", letters(symbol)))


def section(name, number):
    """Where a section of the module header lies in the program's file, whose first segments are mapped as they are."""
    labels = {METADATA: "__embedded_metadata", TYPE_MAP: "__type_to_metadata_map"}
    labels[STACK_TRACE] = "_stacktrace_methodRVA_to_token_mapping"
    table = symbols(name)
    start = next(address for address, symbol in table if symbol == labels[number])
    return slice(start, table[bisect.bisect(table, (start + 1,))][0])


def fuzz_input(name):
    """In the form that tests/fuzz/aot_target.c takes."""
    image = program(name).read_bytes()
    trace, types = image[section(name, STACK_TRACE)][:1500], image[section(name, TYPE_MAP)]
    parts = [struct.pack("<H", len(table)) + table for table in (trace, types)]
    return bytes([name.startswith("10-")]) + b"".join(parts) + image[section(name, METADATA)]
