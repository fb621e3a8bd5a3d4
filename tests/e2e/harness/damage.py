"""A private copy of a dump that is damaged in place and mended again, and measured runs of rtdump on it."""

import bisect
import contextlib
import json
import os
import resource
import shutil
import subprocess
import tempfile
from dataclasses import dataclass

from . import containers
from .program import HANG_SECONDS, SANITIZER_SETTINGS

TEXTS = [b"System.\0", b"AAAAAAAA", "Name".encode("utf-16-le"), b"/usr/lib", b"ok\r\n\0\0\0\0"]


class Patient:
    def __init__(self, core, folder):
        self.path = folder / "core"
        self.original = core.read_bytes()
        shutil.copyfile(core, self.path)
        container = containers.read(self.original)
        self.structures, self.loads = container.structures, sorted(container.loads)

    def offset_of(self, address):
        start, size, offset = self.loads[bisect.bisect(self.loads, (address, 2**64)) - 1]
        assert 0 <= address - start < size, f"the dump lacks {address:#x}"
        return offset + address - start

    def number_at(self, offset, size=8):
        return int.from_bytes(self.original[offset : offset + size], "little")

    def word(self, address):
        return self.number_at(self.offset_of(address))

    @contextlib.contextmanager
    def patched(self, *patches):
        """Each patch is a file offset and its new bytes, or None to cut the file there."""
        with self.path.open("r+b", buffering=0) as file:
            for offset, data in patches:
                file.truncate(offset) if data is None else os.pwrite(file.fileno(), data, offset)
            try:
                yield self.path
            finally:
                for offset, data in patches:
                    end = None if data is None else offset + len(data)
                    os.pwrite(file.fileno(), memoryview(self.original)[offset:end], offset)


@dataclass
class Run:
    status: int
    output: bytes
    errors: str
    cpu_seconds: float
    peak_mib: float

    @property
    def json(self):
        return json.loads(self.output.decode("utf-8"))


def measured_run(rtdump, *arguments):
    """Time is the CPU's, so that a busy machine fails no test."""
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        command = [rtdump.path, *map(str, arguments)]
        environment = {**os.environ, **SANITIZER_SETTINGS}
        child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=errors, env=environment)
        resource.prlimit(child.pid, resource.RLIMIT_CPU, (HANG_SECONDS, HANG_SECONDS))
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        text = errors.read().decode(errors="replace")
        return Run(child.returncode, output.read(), text, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
