"""Dumps of the program in fixtures/hangs. Right answers come from its sources, and from /proc while it hangs."""

import fcntl
import json
import os
import shutil
import signal
from dataclasses import dataclass
from pathlib import Path

from dumpmaker import hangs
from dumpmaker.cache import LATEST
from dumpmaker.producers import dump_live, require

PAIRINGS = [(version, producer) for version in LATEST for producer in ("heap", "kernel", "abort")]


@dataclass(frozen=True)
class Hung:
    folder: Path

    @property
    def core(self):
        return self.folder / "core"

    @property
    def console(self):
        return (self.folder / "console.log").read_text()

    def ids(self, name):
        """Of the threads with that name, as the kernel knew them. "main" is the first thread."""
        names = json.loads((self.folder / "threads.json").read_text())
        return sorted(int(tid) for tid, known in names.items() if known == name)


def make(folder, version, scenario, producer, style="release", **settings):
    """The producer "abort" is createdump, started by the runtime for a SIGABRT from outside."""
    require(producer)
    settings |= {"DOTNET_DbgEnableMiniDump": "1", "DOTNET_DbgMiniDumpName": "../core"} if producer == "abort" else {}
    launch = hangs.launch(version, scenario, style, settings)
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "run").mkdir(parents=True)
    with hangs.hung(launch, folder / "run", kernel_core=producer == "kernel") as process:
        names = {tid: status["Name"] for tid, status in hangs.thread_statuses(process.pid).items()}
        shutil.copy(process.folder / "console.log", folder)
        if producer == "abort":
            process.child.send_signal(signal.SIGABRT)
            hangs.wait_for_line(process, "Dump successfully written")
        else:
            dump_live(process, producer, folder / "core")
        (folder / "threads.json").write_text(json.dumps({**names, process.pid: "main"}))
    return Hung(folder)


def shared(store, version, scenario, producer="heap", style="release"):
    """One that several tests use, and so must not change."""
    folder = store.root / version / f"{scenario}-{producer}-{style}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_name(f"{folder.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        return Hung(folder) if (folder / "threads.json").exists() else make(folder, version, scenario, producer, style)


def spread(scenarios):
    """Each scenario on one runtime and producer, taken in turn. RTDUMP_EVERY_HANG gives it all of them."""
    if os.environ.get("RTDUMP_EVERY_HANG"):
        return [(scenario, *pairing) for scenario in dict.fromkeys(scenarios) for pairing in PAIRINGS]
    return [(scenario, *PAIRINGS[5 * number % len(PAIRINGS)]) for number, scenario in enumerate(scenarios)]


def place(marker):
    """(Awaits.cs:17), for the line that ends in the comment `// line: marker`."""
    for source in hangs.SOURCES.glob("*.cs"):
        for number, text in enumerate(source.read_text().splitlines(), 1):
            if text.endswith(f"// line: {marker}"):
                return f"({source.name}:{number})"
    raise LookupError(marker)
