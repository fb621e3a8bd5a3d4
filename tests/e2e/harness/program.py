"""Runs rtdump, and fails the test if it crashes, hangs or trips a sanitizer."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
HANG_SECONDS = 120
# Sanitizers exit with 1 by default, which rtdump uses for "found an error".
SANITIZER_STATUS = 99
SANITIZER_SETTINGS = {
    "ASAN_OPTIONS": f"exitcode={SANITIZER_STATUS}",
    "UBSAN_OPTIONS": f"exitcode={SANITIZER_STATUS}:halt_on_error=1:print_stacktrace=1",
}


class Program:
    def __init__(self, path):
        self.path = Path(path).resolve()

    def run(self, *arguments, env=None, **options):
        """The finished process, with its output as text. `options` go to subprocess.run."""
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        result = subprocess.run(
            [self.path, *map(str, arguments)],
            env={**os.environ, **SANITIZER_SETTINGS, **(env or {})},
            capture_output=True,
            encoding="utf-8",
            timeout=HANG_SECONDS,
            check=False,
            **options,
        )
        if result.returncode < 0 or result.returncode == SANITIZER_STATUS:
            pytest.fail(f"{' '.join(map(str, result.args))} ended with {result.returncode}:\n{result.stderr}")
        return result

    def report(self, core, *arguments, **options):
        """The JSON report on a dump that can be analysed."""
        result = self.run("--json", *arguments, core, **options)
        assert result.returncode in (0, 1), result.stderr
        report = Report(json.loads(result.stdout))
        assert result.returncode == (1 if report.errors else 0)
        return report


class Report(dict):
    """The JSON document, with shortcuts."""

    @property
    def errors(self):
        return [finding for finding in self["findings"] if finding["severity"] == "error"]

    def findings(self, *ids):
        return [finding for finding in self["findings"] if finding["id"] in ids]

    def finding(self, *ids):
        """The one finding with such an id."""
        found = self.findings(*ids)
        assert len(found) == 1, f"expected one {' or '.join(ids)} in {summary(self['findings'])}"
        return found[0]

    def thread(self, os_id):
        found = [thread for thread in self["threads"] if thread["os_id"] == os_id]
        assert len(found) == 1, f"thread {os_id} is listed {len(found)} times"
        return found[0]


def summary(findings):
    """For the message of a failed test."""
    return f"{len(findings)} findings: " + "; ".join(f"{each['id']}: {each['message']}" for each in findings[:5])


def builds():
    """The builds under test, by name."""
    found = {"plain": Program(os.environ.get("RTDUMP") or ROOT / "build" / "rtdump")}
    if sanitized := os.environ.get("RTDUMP_SANITIZED"):
        found["sanitized"] = Program(sanitized)
    return found
