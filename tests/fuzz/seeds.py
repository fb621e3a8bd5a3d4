"""Usage: seeds.py BUILD/seeds. Writes each fuzz target's first inputs, made from the project's own fixtures."""

import json
import re
import shutil
import struct
import subprocess
import sys
from pathlib import Path

from dumpmaker import cache, windows
from harness import aot, macho
from harness.containers import PT_LOAD, program_headers

ROOT = Path(__file__).resolve().parents[2]
VERSION = cache.LATEST[-1]
DUMPS = sorted((ROOT / "fixtures" / "dumps").glob("*/"))
LIBRARY = """
int fixture_park(int);
static __attribute__((noinline)) int inner(int n) { volatile char big[9000]; return big[n] + fixture_park(n); }
int fixture_park(int n) { volatile char *room = __builtin_alloca(n); return n ? inner(*room) + 1 : 0; }
int (*const DotNetRuntimeContractDescriptor[])(int) = {inner, fixture_park};
"""
RUNTIME = """
struct SLink { SLink *m_pNext; };
template <class T> struct SList { SLink m_link, *m_pHead, *m_pTail; };
struct CrstBase { struct { int RecursionCount, OwningThread; } m_criticalsection; };
struct Frame { virtual ~Frame() {} Frame *m_Next; };
struct InlinedCallFrame : Frame { void *m_Datum; } frame;
struct FieldDesc { unsigned m_mb : 24, m_isStatic : 1; union { unsigned m_dwOffset : 27; }; } field;
typedef struct MethodDesc { const char *m_pszDebugMethodName; short m_wFlags; } *PTR_MethodDesc;
struct Thread { volatile int m_State, m_ThreadId; Frame *m_pFrame; SLink m_Link; PTR_MethodDesc method; };
struct ThreadStore : CrstBase { SList<Thread> m_ThreadList; int m_ThreadCount; static ThreadStore *s_pThreadStore; };
ThreadStore *ThreadStore::s_pThreadStore;
Thread *g_pFinalizerThread;
"""
CRASH_REPORT = b"""{"payload": {"threads": [{"crashed": "true", "managed_exception_type": "A.B",
"stack_frames": [{"is_managed": "true", "method_name": "A.B.C(int)"}]}]}}"""
COMMANDS = """help clrstack
clrthreads -live -special
setthread 1\nclrstack -all -f -r -a -l\nbt\nregisters
threadpool\ntimerinfo\nsyncblk -all\npstacks\ndumpasync
pe -nested -lines\ndso\nthreadstate 20220
dumpheap -stat -min 10 -max 0x100 -type "System.String"
dumpheap -short -live -gen gen0
name2ee *!Ledger.Invoice.Post\nname2ee Fixture.dll Ledger.Invoice\ntoken2ee Fixture.dll 06000001
!sos eeheap -gc -loader\neeversion\ngchandles\nfinalizequeue\nverifyheap
dumpdomain\nclrmodules -v\nmodules\ndumpruntimetypes
dumpmt -md {table}\ndumpclass {table}\ndumpvc {table} {chunk}
dumpmd {method}\ndumpil {method}\nclru {method}\nip2md {chunk}+18\nehinfo {method}
dq {chunk} -c 4\ndb {table}\nda {table}\nwhatis {chunk}
dumpobj {table}\ndumparray -start 1 -length 2 -details {table}\ngcroot {table}\ngcwhere {table}\nobjsize {table}"""


def unpacked(folder):
    return subprocess.run(["zstd", "-dc", folder / "core.zst"], capture_output=True, check=True).stdout


def shrunk(core):
    """A real core's notes, and the first bytes of some of its segments."""
    kept = [list(entry) for entry in program_headers(core).values()][:40]
    start, body = 64 + 56 * len(kept), b""
    for entry in kept:
        size = min(entry[5], 0x400) if entry[0] == PT_LOAD else entry[5]
        data, entry[2], entry[5] = core[entry[2] : entry[2] + size], start + len(body), size
        body += data
    header = bytearray(core[:64])
    struct.pack_into("<Q", header, 32, 64)
    struct.pack_into("<H", header, 56, len(kept))
    return bytes(header) + b"".join(struct.pack("<II6Q", *entry) for entry in kept) + body


def macho_cores(scratch):
    for arch in macho.CPUS:
        image = macho.small_image(arch, 0x10000, "libsystem_pthread.dylib", ["main"])
        for images in (None, [macho.Image(0x10000, "/usr/lib/libsystem_pthread.dylib", macho.SMALL_UUID)]):
            yield macho.write_core(scratch, arch, [{"pc": 0x11000}], [image], images).read_bytes()


def minidumps(folder):
    """The start of a full minidump, which has its list of regions, and a small one with an exception stream."""
    folders = {"debugger-full": folder / "full", "debugger-normal": folder / "normal"}
    windows.make_dumps(windows.LATEST[-1], "native-fault", folders)
    cores = [(each / "core").read_bytes() for each in folders.values()]
    shutil.rmtree(folder)
    return [cores[0][: 64 << 10], cores[1]]


def libraries(scratch, source=LIBRARY, language="c"):
    for target in ("x86_64-linux", "aarch64-linux", "x86_64-apple-macos11", "arm64-apple-macos11"):
        variants = [[], ["-gz", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-Wl,--hash-style=sysv"]]
        for flags in variants if "linux" in target else [["-fno-stack-protector", "-fno-stack-check"]]:
            command = ["clang", "-target", target, "-O1", "-g", "-fPIC", "-shared", "-nostdlib", "-fuse-ld=lld"]
            command += ["-fno-rtti", "-fno-exceptions", "-nostdinc"]
            platform = ["-Wl,--build-id"] if "linux" in target else ["-mlinker-version=600"]
            command += [*platform, *flags, f"-x{language}", "-", "-o", scratch]
            subprocess.run(command, input=source.encode(), check=True)
            yield scratch.read_bytes()


def runtimes(scratch, library):
    """Small libraries with a runtime's types, and one that has a real descriptor at its end."""
    prelude = "void operator delete(void *) noexcept {}"
    images = [image for image in libraries(scratch, prelude + RUNTIME, "c++") if image.startswith(b"\x7fELF")]
    return [*images, images[0] + descriptor(library) + b"\0"]


def triage_inputs(rtdump):
    for option in ("--json", "--markdown"):
        command = [rtdump, "triage", "--no-files", option, ROOT / "fixtures/dumps"]
        yield subprocess.run(command, capture_output=True, check=False).stdout
    for packer in ("zstd", "gzip", "xz", "lz4"):
        yield subprocess.run([packer, "-c"], input=unpacked(DUMPS[0])[:2000], capture_output=True, check=True).stdout
    yield from [CRASH_REPORT, b'[{"ErrorPattern": ["a.*b", "c"]}]', b"https://u:p@h/a/../b%2Fc?access_token=x#y"]


def descriptor(library):
    start = library.index(b'{"version":')
    return library[start : library.index(b"\0", start)]


def commands():
    answers = json.loads((ROOT / "fixtures/dumps/chunk-assert/answers.json").read_text())
    evidence = answers["findings"][0]["evidence"]
    chunk, table = evidence["address"], evidence["expected"]
    lines = COMMANDS.format(chunk=chunk, table=table, method=hex(int(chunk, 16) + 24)).encode().splitlines()
    return [line + padding for line in lines for padding in (b"", b" ")]


def seeds(scratch):
    app, framework = cache.app_for(VERSION), cache.runtime(VERSION).framework
    images = list(libraries(scratch))
    # The size of an input chooses how it is presented.
    images += [image + b"\0" for image in images]
    assemblies = [(app / "Fixture.dll").read_bytes(), (framework / "System.Memory.dll").read_bytes()]
    # Room for eight patches, of which none changes anything.
    no_patches = [struct.pack("<6xB121x", sample) for sample in range(len(DUMPS))]
    return {
        "cores": [shrunk(unpacked(DUMPS[0])), *macho_cores(scratch), *minidumps(scratch.parent / "minidumps")],
        "image": [*images, (app / "libfixture.so").read_bytes()],
        "types": runtimes(scratch, (framework / "libcoreclr.so").read_bytes()),
        "triage": triage_inputs(scratch.parent.parent / "rtdump"),
        "unwind": [*images, b"\x01\x04\x02\x05\x04\x32\x01\x50\x48\x83\xc4\x20\x5d\xc3", b"\x77\x08\x06\x23\x08"],
        "metadata": [
            *(assembly + bytes(padding) for assembly in assemblies for padding in (0, 1)),
            assemblies[0][assemblies[0].index(b"BSJB") :],
        ],
        "aot": [aot.fuzz_input(name) for name in ("8-aot", "10-aot")],
        "pdb": [(app / "Fixture.pdb").read_bytes(), bytes(range(1, 40))],
        "pe": [(windows.native_programs() / "ledger.dll").read_bytes()],
        "native-pdb": [(windows.native_programs() / "ledger.pdb").read_bytes()],
        "layout": [
            descriptor((framework / "libcoreclr.so").read_bytes()),
            *(path.read_bytes() for path in (ROOT / "analyzer/layout/data").glob("*.layout")),
        ],
        "log": [
            *((dump / "console.log").read_text().encode(how) for dump in DUMPS for how in ("utf-8", "utf-16")),
            *log_texts(),
        ],
        "commands": commands(),
        "report": no_patches,
        "real-report": no_patches,
    }


def log_texts():
    """Each run of string literals in the log parser's unit test."""
    source = (ROOT / "tests/unit/test_console_log.c").read_text()
    for literals in re.findall(r'(?:"(?:[^"\\\n]|\\.)*"\s*)+', source):
        text = "".join(re.findall(r'"((?:[^"\\\n]|\\.)*)"', literals))
        if "\\n" in text:
            yield text.encode().decode("unicode_escape").encode()


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for target, inputs in seeds(folder / "scratch").items():
        (folder / target).mkdir(exist_ok=True)
        for number, data in enumerate(inputs):
            (folder / target / str(number)).write_bytes(data)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
