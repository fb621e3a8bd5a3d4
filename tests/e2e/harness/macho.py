"""Builds Mach-O cores and small images, and rewraps Linux cores as Mach-O ones. No Mac wrote any of them."""

import mmap
import struct
from dataclasses import dataclass
from pathlib import Path

from .containers import PT_LOAD, PT_NOTE, program_headers

CPUS = {"x64": (0x01000007, 3), "arm64": (0x0100000C, 0)}
THREAD_STATE = {
    "x64": [
        *["rax", "rbx", "rcx", "rdx", "rdi", "rsi", "rbp", "rsp", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15"],
        "pc",
        "flags",
        "cs",
        "fs",
        "gs",
    ],
    "arm64": [*(f"x{number}" for number in range(31)), "sp", "pc", "flags"],
}
LINUX_X64_STATE = [
    "r15",
    "r14",
    "r13",
    "r12",
    "rbp",
    "rbx",
    "r11",
    "r10",
    "r9",
    "r8",
    "rax",
    "rcx",
    "rdx",
    "rsi",
    "rdi",
    "orig_rax",
    "pc",
    "cs",
    "flags",
    "rsp",
]
READ, WRITE, EXECUTE = 1, 2, 4
CORE, DYLIB, DYLINKER, DSYM = 4, 6, 7, 10
PAGE = 0x4000
SMALL_UUID = bytes(range(100, 116))


@dataclass
class Segment:
    address: int
    data: bytes
    protection: int = READ | WRITE


@dataclass
class Image:
    address: int
    path: str
    uuid: bytes = bytes(16)


def command(kind, body):
    return struct.pack("<II", kind, 8 + len(body)) + body


def header(arch, file_type, commands):
    body = b"".join(commands)
    return struct.pack("<8I", 0xFEEDFACF, *CPUS[arch], file_type, len(commands), len(body), 0, 0) + body


def segment_command(name, address, size, offset, protection, sections=()):
    """Sections are (name, address, size)."""
    body = struct.pack("<16s4Q4I", name, address, size, offset, size, protection, protection, len(sections), 0)
    for section, start, length in sections:
        body += struct.pack("<16s16sQQI28x", section, name, start, length, start - address + offset)
    return command(0x19, body)


def thread_state(arch, registers):
    return b"".join(struct.pack("<Q", registers.get(name, 0)) for name in THREAD_STATE[arch])


def flavor(number, state):
    return struct.pack("<II", number, len(state) // 4) + state


def thread_command(arch, registers, wrapped):
    """The register `fault` is the address of the thread's last page fault, and `trap` its whole exception state."""
    states = [flavor(4 if arch == "x64" else 6, thread_state(arch, registers))]
    if "trap" in registers:
        states.append(flavor(6 if arch == "x64" else 7, registers["trap"]))
    elif "fault" in registers and arch == "x64":
        states.append(flavor(6, struct.pack("<QQ", 14, registers["fault"])))
    elif "fault" in registers:
        states.append(flavor(7, struct.pack("<QQ", registers["fault"], 0x92000006)))
    if wrapped and arch == "x64":
        states = map(flavor, (7, 9), states)
    return command(4, b"".join(states))


def image_list(images, offset):
    """lldb's `all image infos`, for a note at that file offset."""
    entries, paths = b"", b""
    for image in images:
        path_offset = offset + 24 + 48 * len(images) + len(paths)
        entries += struct.pack("<Q16sQQII", path_offset, image.uuid, image.address, 2**64 - 1, 0, 1)
        paths += image.path.encode() + b"\0"
    return struct.pack("<IIQII", 1, len(images), offset + 24, 48, 0) + entries + paths


def write_core(path, arch, threads, segments, images=None):
    """Without `images` it is laid out as the kernel's cores are. It never holds a thread id."""
    states = [thread_command(arch, registers, wrapped=images is None) for registers in threads]
    note_offset = 32 + 72 * len(segments) + sum(map(len, states)) + 40
    note = image_list(images or [], note_offset)
    offset = note_offset + len(note)
    commands = []
    with path.open("wb") as file:
        for segment in segments:
            offset += -offset % PAGE
            commands.append(segment_command(b"", segment.address, len(segment.data), offset, segment.protection))
            file.seek(offset)
            offset += file.write(segment.data)
        notes = (
            [] if images is None else [command(0x31, struct.pack("<16sQQ", b"all image infos", note_offset, len(note)))]
        )
        file.seek(0)
        file.write(header(arch, CORE, commands + states if images is None else notes + states + commands))
        file.seek(note_offset)
        file.write(note)
    return path


def load(path, address):
    """A library's entry for an image list, and its segments as the loader maps them, before fixups."""
    data = Path(path).read_bytes()
    segments, uuid, offset = [], None, 32
    for _ in range(struct.unpack_from("<I", data, 16)[0]):
        kind, size = struct.unpack_from("<II", data, offset)
        if kind == 0x19:
            start, length, at, stored, _, protection = struct.unpack_from("<4Q2I", data, offset + 24)
            segments.append(Segment(address + start, data[at : at + stored].ljust(length, b"\0"), protection))
        elif kind == 0x1B:
            uuid = data[offset + 8 : offset + 24]
        offset += size
    return Image(address, str(path), uuid), segments


def small_image(arch, address, name, functions=(), file_type=DYLIB, data_sections=()):
    """One page, whose functions lie 0x100 bytes apart from 0x1000 on. It has no code."""
    symbols, strings = b"", b"\0"
    for index, function in enumerate(functions):
        symbols += struct.pack("<IBBHQ", len(strings), 0x0F, 1, 0, 0x1000 + 0x100 * index)
        strings += b"_" + function.encode() + b"\0"
    starts = b"\x80\x20" + b"\x80\x02" * (len(functions) - 1) + b"\0"
    link_edit = starts.ljust(0x100, b"\0") + symbols.ljust(0x100, b"\0") + strings
    commands = [
        segment_command(b"__TEXT", 0, 0x2000, 0, READ | EXECUTE, [(b"__text", 0x1000, 0x100 * len(functions))]),
        segment_command(b"__DATA", 0x2000, 0x1000, 0x2000, READ | WRITE, data_sections),
        segment_command(b"__LINKEDIT", 0x3000, 0x1000, 0x3000, READ),
        command(0x0D, struct.pack("<4I64s", 24, 0, 0, 0, name.encode())),
        command(0x1B, SMALL_UUID),
        command(0x26, struct.pack("<II", 0x3000, len(starts))),
        command(0x02, struct.pack("<4I", 0x3100, len(functions), 0x3200, len(strings))),
    ]
    data = header(arch, file_type, commands).ljust(0x3000, b"\0") + link_edit.ljust(0x1000, b"\0")
    return Segment(address, bytearray(data), READ | EXECUTE)


def symbol_file(arch, uuid, functions, sections):
    """The file in a dSYM bundle. `functions` maps names to addresses, and `sections` Mach-O's names to contents."""
    symbols, strings = b"", b"\0"
    for name, address in functions.items():
        symbols += struct.pack("<IBBHQ", len(strings), 0x0E, 1, 0, address)
        strings += b"_" + name.encode() + b"\0"
    body, places = symbols + strings, []
    for name, contents in sections.items():
        places.append((name, PAGE + len(body), len(contents)))
        body += contents
    commands = [
        command(0x1B, uuid),
        command(0x02, struct.pack("<4I", PAGE, len(functions), PAGE + len(symbols), len(strings))),
        segment_command(b"__DWARF", PAGE, len(body), PAGE, READ, places),
    ]
    return header(arch, DSYM, commands).ljust(PAGE, b"\0") + body


def write_elf_core(path, threads, segments, image):
    """An x64 macOS process in an ELF core, as .NET 5 wrote it."""

    def note(kind, data):
        return struct.pack("<3I8s", 5, len(data), kind, b"CORE") + data + bytes(-len(data) % 4)

    notes = note(
        0x46494C45, struct.pack("<5Q", 1, 4096, image.address, image.address + 4096, 0) + image.path.encode() + b"\0"
    )
    for number, registers in enumerate(threads, 1):
        notes += note(1, struct.pack("<32xI76x20Q64x", number, *(registers.get(name, 0) for name in LINUX_X64_STATE)))
    offset = 64 + 56 * (len(segments) + 1)
    table = struct.pack("<II6Q", 4, 0, offset, 0, 0, len(notes), 0, 0)
    offset += len(notes)
    for segment in segments:
        table += struct.pack("<II6Q", 1, 7, offset, segment.address, 0, len(segment.data), len(segment.data), 0)
        offset += len(segment.data)
    start = struct.pack("<16sHH12xQ14xHH6x", b"\x7fELF\2\1\1", 4, 62, 64, 56, len(segments) + 1)
    path.write_bytes(b"".join([start, table, notes, *(segment.data for segment in segments)]))
    return path


def fat_file(path, slices):
    """`slices` maps an architecture to the bytes of its file."""
    table, body = struct.pack(">II", 0xCAFEBABE, len(slices)), b""
    for arch, data in slices.items():
        table += struct.pack(">5I", *CPUS[arch], PAGE + len(body), len(data), 14)
        body += data + bytes(-len(data) % PAGE)
    path.write_bytes(table.ljust(PAGE, b"\0") + body)


def elf_notes(data):
    offset = 0
    while offset < len(data):
        name_size, size, kind = struct.unpack_from("<3I", data, offset)
        offset += 12 + name_size + -name_size % 4
        yield kind, bytes(data[offset : offset + size])
        offset += size + -size % 4


def first_mappings(note):
    """The lowest address of each file in NT_FILE."""
    count = struct.unpack_from("<Q", note)[0]
    paths = note[16 + 24 * count :].split(b"\0")
    return {
        paths[index].decode(): struct.unpack_from("<Q", note, 16 + 24 * index)[0] for index in reversed(range(count))
    }


def rewrap(core, path):
    """The memory and registers of a linux-x64 core, with a list of its native images and nothing else."""
    with core.open("rb") as file:
        data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    threads, segments, files = [], [], {}
    for kind, flags, offset, address, _, size, _, _ in program_headers(data).values():
        if kind == PT_LOAD and size:
            protection = (READ if flags & 4 else 0) | (flags & WRITE) | (EXECUTE if flags & 1 else 0)
            segments.append(Segment(address, data[offset : offset + size], protection))
        for note_kind, note in elf_notes(data[offset : offset + size] if kind == PT_NOTE else b""):
            if note_kind == 1:
                threads.append(dict(zip(LINUX_X64_STATE, struct.unpack_from("<20Q", note, 112), strict=True)))
            elif note_kind == 0x46494C45:
                files = first_mappings(note)
    headers = {segment.address for segment in segments if segment.data[:4] == b"\x7fELF"}
    images = [Image(address, name) for name, address in files.items() if address in headers]
    return write_core(path, "x64", threads, segments, images)
