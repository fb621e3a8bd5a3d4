"""ClrMD with the runtime's real DAC, under Wine, as an independent reader of Windows minidumps."""

import os
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from dumpmaker import cache, windows

HOST = "10.0.12-windows"


@dataclass
class Account:
    threads: set = field(default_factory=set)  # (OS id, managed id, address)
    stacks: dict = field(default_factory=dict)  # OS id: [(ip, name)]
    types: dict = field(default_factory=dict)  # MethodTable: (count, bytes)


def program():
    source = windows.SOURCES / "Oracle.cs"

    def build(folder):
        tools = Path(cache.dotnet_dump()[-1]).parent
        framework = windows.runtime(HOST).framework
        for library in tools.glob("*.dll"):
            if not (framework / library.name).exists():
                os.link(library, folder / library.name)
        references = [path for path in framework.glob("System*.dll") if "Native" not in path.name]
        references += [framework / "netstandard.dll", tools / "Microsoft.Diagnostics.Runtime.dll"]
        options = ["-nologo", "-optimize", f"-out:{folder / 'Oracle.dll'}", *(f"-r:{path}" for path in references)]
        cache.compile_csharp(*options, source)
        windows.add_host(folder, "Oracle", windows.runtime(HOST).version)

    return cache.cached(f"wine/oracle-{windows.digest(source)}", build) / "Oracle.exe"


def parse(text):
    account = Account()
    for kind, *values in (line.split("\t") for line in text.splitlines()):
        if kind == "thread":
            account.threads.add((int(values[0]), int(values[1]), values[2]))
            account.stacks[int(values[0])] = []
        elif kind == "frame":
            account.stacks[int(values[0])].append((values[1], values[2]))
        else:
            account.types[values[0]] = (int(values[1]), int(values[2]))
    return account


def read(version, *cores):
    """An Account of each dump."""
    dac = windows.windows_path(windows.runtime(version).framework / "mscordaccore.dll")
    arguments = [word for core in cores for word in (dac, windows.windows_path(core))]
    with tempfile.TemporaryDirectory() as scratch:
        settings = {"DOTNET_ROOT": windows.windows_path(windows.runtime(HOST).root)}
        windows.run([program(), *arguments], settings, Path(scratch))
        return [parse((Path(scratch) / f"oracle-{i}.txt").read_text()) for i in range(len(cores))]
