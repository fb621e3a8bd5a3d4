"""A small C program, built in many ways, whose kernel cores test what does not depend on .NET."""

import resource
import subprocess
from pathlib import Path

from dumpmaker.producers import require
from harness.tools import run_tool

SOURCE = Path(__file__).resolve().parents[1] / "programs" / "crasher.c"


def build(path, *flags, compiler="cc"):
    path.parent.mkdir(parents=True, exist_ok=True)
    options = ["-O2", "-fno-optimize-sibling-calls", "-pthread", "-Wl,--build-id", *flags]
    run_tool(compiler, *options, SOURCE, "-o", path)
    return path


def crash(program, folder, *arguments):
    """The kernel's core, in a new folder."""
    require("kernel")
    folder.mkdir()
    limit = resource.getrlimit(resource.RLIMIT_CORE)[1]
    subprocess.run(
        [program, *arguments],
        cwd=folder,
        env={},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (limit, limit)),
        check=False,
    )
    return next(folder.iterdir())


def line_of(marker):
    return next(number for number, line in enumerate(SOURCE.read_text().splitlines(), 1) if marker in line)
