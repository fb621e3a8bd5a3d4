"""Where a dump's own structures and the process's memory lie in its file, read without the analyzer."""

import struct
from dataclasses import dataclass

PT_LOAD, PT_NOTE = 1, 4
LC_SEGMENT_64, LC_NOTE = 0x19, 0x31
THREAD_LIST, MODULE_LIST, MEMORY_LIST, MEMORY_64_LIST = 3, 4, 5, 9


@dataclass
class Container:
    structures: list  # of (offset, size)
    loads: list  # of (address, size, offset)


def program_headers(data):
    """By file offset."""
    table, count = struct.unpack_from("<Q16xH", data, 32)
    return {offset: struct.unpack_from("<II6Q", data, offset) for offset in range(table, table + 56 * count, 56)}


def read_elf(data):
    found = Container([(0, 64)], [])
    for header, (kind, _, offset, address, _, size, _, _) in program_headers(data).items():
        found.structures.append((header, 56))
        if kind == PT_LOAD and size:
            found.loads.append((address, size, offset))
        end = offset + size
        while kind == PT_NOTE and offset + 12 <= end:
            length = 12 + sum((part + 3) // 4 * 4 for part in struct.unpack_from("<II", data, offset))
            found.structures.append((offset, length))
            offset += length
    return found


def read_macho(data):
    found, offset = Container([(0, 32)], []), 32
    for _ in range(struct.unpack_from("<I", data, 16)[0]):
        kind, length = struct.unpack_from("<II", data, offset)
        found.structures.append((offset, length))
        if kind == LC_SEGMENT_64:
            address, _, start, size = struct.unpack_from("<4Q", data, offset + 24)
            found.loads.append((address, size, start))
        elif kind == LC_NOTE:
            start, size = struct.unpack_from("<QQ", data, offset + 24)
            found.structures += entries(start, size // 48, 48)
        offset += length
    return found


def entries(start, count, size):
    return [(start + number * size, size) for number in range(count)]


def read_minidump(data):
    streams, directory = struct.unpack_from("<II", data, 8)
    listed = entries(directory, streams, 12)
    found = Container([(0, 32), *listed], [])
    for kind, length, start in (struct.unpack_from("<3I", data, offset) for offset, _ in listed):
        count = struct.unpack_from("<I", data, start)[0]
        if length >= 4:
            found.structures.append((start, length))
        if kind in (THREAD_LIST, MODULE_LIST):
            found.structures += entries(start + 4, count, 48 if kind == THREAD_LIST else 108)
        elif kind == MEMORY_LIST:
            found.structures += entries(start + 4, count, 16)
            found.loads += struct.iter_unpack("<QII", data[start + 4 : start + 4 + 16 * count])
        elif kind == MEMORY_64_LIST:
            found.structures += entries(start + 16, count, 16)
            offset = struct.unpack_from("<Q", data, start + 8)[0]
            for address, size in struct.iter_unpack("<QQ", data[start + 16 : start + 16 + 16 * count]):
                found.loads.append((address, size, offset))
                offset += size
    return found


def read(data):
    return {b"\x7fELF": read_elf, b"\xcf\xfa\xed\xfe": read_macho, b"MDMP": read_minidump}[data[:4]](data)
