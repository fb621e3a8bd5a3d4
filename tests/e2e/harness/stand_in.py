"""Stand-in symbols: a file with the build id of a released runtime, whose DWARF has that release's offsets under the
names of CoreCLR's source. With it, a real dump takes the route of a checked build."""

import itertools
import re

from dumpmaker import cache

from .layouts import known_layout
from .tools import run_tool

# Keys that are no member of any type in the source.
NOT_MEMBERS = re.compile(
    r"(CONTEXT|SList|VolatileEntry|\w+_field_offsets|EETypeHashTable)\.|.*\.(m_FramePointer|m_pTemporaryEntryPoints)"
)
LOCK_OFFSET = 16  # in the thread store, after its termination event


def source_name(key, major):
    """The path of members that leads to a key in the source of that release."""
    lock = "m_lock._impl.__data.__{1}" if major >= 10 else "m_criticalsection.{0}"
    renamed = {
        "CrstBase.m_recursion": "CrstBase." + lock.format("RecursionCount", "count"),
        "CrstBase.m_ownerThreadId": "CrstBase." + lock.format("OwningThread", "owner"),
        "IdDispenser.m_highest_id": "IdDispenser.m_highestId",
        "Thread.m_pCurrentTracker": "Thread.m_ExceptionState.m_pCurrentTracker",
        "PEImage.m_path": "PEImage.m_path.m_buffer",
        "HelperMethodFrame.m_CaptureFp": "HelperMethodFrame.m_MachState.m_Capture.Rbp",
        "HelperMethodFrame.m_CaptureIp": "HelperMethodFrame.m_MachState.m_CaptureRip",
        "HelperMethodFrame.m_CaptureSp": "HelperMethodFrame.m_MachState.m_CaptureRsp",
    }
    if major <= 9:
        renamed["AppDomain.m_friendlyName"] = "AppDomain.m_friendlyName.m_buffer"
    if major <= 8:
        renamed |= {
            "MethodTable.m_pModule": "MethodTable.m_pLoaderModule",
            "MethodTable.m_dwFlags2": "MethodTable.m_wFlags2",
            "EEClass.m_NumInstanceFields": "EEClassPackedFields.m_rgUnpackedFields",
            "EEClass.m_NumStaticFields": "EEClassPackedFields.m_rgStaticFields",
            "AppDomain.m_methodDescVersioningStateMap": "AppDomain.m_codeVersionManager.m_methodDescVersioningStateMap",
        }
    if major <= 6:
        renamed |= {"Module.m_pPEAssembly": "Module.m_file", "PEAssembly.m_PEImage": "PEAssembly.m_identity"}
    return renamed.get(key, key).split(".")


def body(members, size, padding):
    """Every member lies behind padding of its own, in one union. `members` maps names to offsets or to more members."""
    parts = [f"char size[{size}];"] if size else []
    for name, place in members.items():
        if isinstance(place, dict):
            parts.append(f"struct {{ {body(place, 0, padding)} }} {name};")
        else:
            parts.append(f"struct {{ char padding{next(padding)}[{place}]; char {name}; }};")
    return f"union {{ {' '.join(parts)} }};"


def source(version, without):
    layout = known_layout(version)
    # Every release has this type, and a checked build has this member.
    types = {"StubPrecode": {"m_code": 0}, "CheckedBuild": {"m_pszDebugMethodName": 0}}
    for key, offset in layout.items():
        if "." not in key or key.startswith(("sizeof.", "constant.", "global.", "frame.")) or NOT_MEMBERS.match(key):
            continue
        *outer, name = source_name(key, layout["runtime"])
        members = types
        for step in outer:
            members = members.setdefault(step, {})
        members[name] = offset - (LOCK_OFFSET if outer[0] == "CrstBase" else 0)
    padding = itertools.count()
    text = ""
    for name, members in types.items():
        size = layout.get(f"sizeof.{name}", 24 if name == "StubPrecode" else 0)
        inner = body(members, size, padding)
        if name == "ThreadStore":
            inner = (
                f"union {{ {inner} struct {{ char m_TerminationEvent[{LOCK_OFFSET}]; struct CrstBase m_Crst; }}; }};"
            )
        text += "" if name in without else f"struct {name} {{ {inner} }} a_{name};\n"
    return text


def write_symbols(version, folder, without=()):
    """Gives the folder, for --search. `without` names types that the DWARF is to lack."""
    library = cache.runtime(version).framework / "libcoreclr.so"
    build_id = re.search(r"Build ID: (\w+)", run_tool("readelf", "-n", library))[1]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "types.c").write_text(source(version, without))
    options = ["-gdwarf-5", "-shared", "-nostdlib", f"-Wl,--build-id=0x{build_id}"]
    run_tool("gcc", *options, "types.c", "-o", "libcoreclr.so.dbg", cwd=folder)
    return folder
