"""Other programs that tests run."""

import shutil
import subprocess

from dumpmaker.errors import Unavailable


def run_tool(name, *arguments, **options):
    """What it printed. The test is skipped if it is not installed."""
    if shutil.which(name) is None:
        raise Unavailable(f"{name} is not installed")
    return subprocess.run([name, *arguments], capture_output=True, **{"text": True, "check": True, **options}).stdout
