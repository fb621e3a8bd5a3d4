"""Independent readers for the cores that rtdump writes, and the programs that those cores are of."""

import re
import resource
import shutil
import struct
import subprocess

import pytest

from harness import program

BUILD = program.builds()["plain"].path.parent
VICTIM = BUILD / "victim"
MARK = 0x5CA1AB1E0DDBA115


def no_kernel_core():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def execute(*command, **options):
    if shutil.which(command[0]) is None:
        pytest.skip(f"{command[0]} is missing")
    options = {"stdin": subprocess.DEVNULL, "preexec_fn": no_kernel_core, **options}
    words = list(map(str, command))
    return subprocess.run(words, capture_output=True, text=True, errors="replace", timeout=120, check=False, **options)


def facts(output):
    """The victim's "name number" lines, as lists by name."""
    found = {}
    for name, number in re.findall(r"^([a-z-]+) (\d+|0x[0-9a-f]+)$", output, re.MULTILINE):
        found.setdefault(name, []).append(int(number, 0))
    return found


def gdb(core, *commands, executable=VICTIM):
    options = [word for command in commands for word in ("-ex", command)]
    result = execute("gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", *options, executable, core)
    return result.stdout + result.stderr


def lldb(core, *commands):
    return execute(
        "lldb-19", "-x", "-b", "-c", core, *[word for command in commands for word in ("-o", command)]
    ).stdout


def stacks(core):
    """Function names by thread id, in the core's order, according to eu-stack."""
    text = execute("eu-stack", "-n", "40", "--core", core, env={"PATH": "/usr/bin:/usr/local/bin"}).stdout
    parts = re.split(r"^TID (\d+):$", text, flags=re.MULTILINE)[1:]
    return {
        int(tid): re.findall(r"^#\d+ +0x\w+ (\w+)", frames, re.MULTILINE)
        for tid, frames in zip(parts[::2], parts[1::2], strict=True)
    }


def note(core):
    """The rtdump note, decoded as docs/core-note.md describes it."""
    with core.open("rb") as file:
        head = file.read(1 << 20)
    if head.startswith(b"\x7fELF"):
        data = head[head.index(b"PDTRRTDUMP\0\0") + 12 :]
    else:
        data = head[struct.unpack_from("<Q", head, head.index(b"rtdump".ljust(16, b"\0")) + 16)[0] :]
    names = "version size pid thread address signal code flags reason asserts assert_size threads thread_size"
    header = dict(zip(names.split(), struct.unpack_from("<IIQQQIiIIIIII", data), strict=True))

    def string(at):
        return data[at : data.index(0, at)].decode()

    threads_at = header["size"] + header["asserts"] * header["assert_size"]
    asserts = (struct.unpack_from("<QIII", data, at) for at in range(header["size"], threads_at, header["assert_size"]))
    threads = [threads_at + i * header["thread_size"] for i in range(header["threads"])]
    activity = ("cpu_ms", "recent_cpu_ms", "recent_sleeps", "state")
    return {
        **header,
        **dict(zip(("time_limit_ms", "watched_ms"), struct.unpack_from("<QQ", data, 64), strict=True)),
        "activity": {
            string(at + 24): dict(zip(activity, struct.unpack_from("<QIIc", data, at + 40), strict=True))
            for at in threads
        },
        "asserts": [(tid, string(expression), string(file), line) for tid, line, expression, file in asserts],
        "threads": {struct.unpack_from("<Q", data, at)[0]: string(at + 24) for at in threads},
    }
