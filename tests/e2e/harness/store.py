"""Real dumps, made when a test first asks and shared by all tests of the run. Tests must not change them."""

import fcntl
import functools
import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from dumpmaker import windows
from dumpmaker.process import Launch
from dumpmaker.producers import make_dumps

from . import dotnet_dump

ATTEMPTS = 10


@dataclass(frozen=True)
class Dump:
    folder: Path
    producer: str

    @property
    def core(self):
        return self.folder / "core"

    @property
    def log(self):
        return self.folder / "console.log"

    @functools.cached_property
    def answers(self):
        return json.loads((self.folder / "answers.json").read_text())

    def thread(self, role):
        """What the thread of that role recorded about itself."""
        return next(thread for thread in self.answers["threads"] if thread["role"] == role)

    def without_log(self, folder):
        """The core's path in `folder`, where no console log lies beside it."""
        try:
            os.link(self.core, folder / "core")
        except OSError:
            shutil.copy(self.core, folder / "core")
        return folder / "core"


class Store:
    def __init__(self, root):
        self.root = root

    def get(self, version, scenario, producer="heap"):
        return self.together(version, scenario, [producer])[producer]

    def attempts(self, *arguments, take=get):
        """Dumps of one process after another, for a peer that cannot read a process at every moment."""
        for attempt in range(ATTEMPTS):
            yield take(Store(self.root / f"attempt-{attempt}"), *arguments)

    def at_rest(self, version, scenario, take=get):
        """A heap dump in which dotnet-dump keeps its way.

        It can lose it on a thread in managed code, and stops its walk where a thread has just used up its allocation
        context.
        """
        for dump in self.attempts(version, scenario, take=take):
            seen = dotnet_dump.analyze(dump.core, "clrthreads", "verifyheap")
            if "Cooperative" not in seen and "invalid method table 0\n" not in seen:
                break
        return dump

    def together(self, version, scenario, producers):
        """Each producer's dump of one process, if the scenario waits."""
        parent = self.root / version / f"{scenario}-{'-'.join(producers)}"
        folders = {producer: parent / producer for producer in producers}
        parent.mkdir(parents=True, exist_ok=True)
        with (parent / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (parent / "done").exists():
                if version.endswith(windows.SUFFIX):
                    windows.make_dumps(version, scenario, folders)
                else:
                    make_dumps(Launch.of(version, scenario), folders)
                (parent / "done").touch()
        return {producer: Dump(folder, producer) for producer, folder in folders.items()}
