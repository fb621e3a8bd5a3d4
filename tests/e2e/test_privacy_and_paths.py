"""A dump comes from a stranger: its paths may lead anywhere, and its memory holds the process's secrets."""

import os
import shutil

import pytest

from dumpmaker.cache import LATEST
from dumpmaker.process import Launch
from dumpmaker.producers import make_dumps
from harness.damage import measured_run
from test_bad_input import dump_from_private_copy

HUGE = 1 << 38


def make_huge(path):
    """Sparse, and with its old start, so that its header is accepted."""
    os.truncate(path, HUGE)


def make_empty_and_huge(path):
    os.truncate(path, 0)
    os.truncate(path, HUGE)


def make_fifo(path):
    path.unlink()
    os.mkfifo(path)


def make_device(path):
    path.unlink()
    path.symlink_to("/dev/zero")


def make_link_loop(path):
    path.unlink()
    path.symlink_to(path)


def test_paths_that_lead_to_no_ordinary_file(every_build, tmp_path):
    """A kernel core lacks what the files hold, so it needs each of them."""
    dump, _ = dump_from_private_copy(LATEST[-1], "kernel", tmp_path)
    container = tmp_path / "container"
    files = [dump.log, *(path for path in container.rglob("*") if path.is_file())]
    for replace in (make_huge, make_empty_and_huge, make_fifo, make_device, make_link_loop):
        for path in files:
            replace(path)
        for rtdump in every_build:
            report = rtdump.report(dump.core, "--search", container)
            assert report.thread(dump.thread("p-invoke")["os_id"])["frames"]
            assert replace == make_huge or report.findings("dump.missing-file", "dump.wrong-file")
        run = measured_run(every_build[0], "--deep", dump.core)
        assert run.cpu_seconds < 5 and run.peak_mib < 1024, replace.__name__
    shutil.rmtree(container)


@pytest.mark.parametrize("scenario, producer", [("unhandled-main", "heap"), ("fail-fast", "kernel")])
def test_reports_hold_no_environment_variable(scenario, producer, every_build, tmp_path):
    name, secret = "LEDGER_PASSWORD", "quince-4711-marmalade"
    make_dumps(Launch.of(LATEST[-1], scenario, {name: secret}), {producer: tmp_path / "dump"})
    core = tmp_path / "dump" / "core"
    assert f"{name}={secret}".encode() in core.read_bytes()
    for rtdump in every_build:
        for arguments in (["--threads", "--deep"], ["--json"], ["triage"], ["triage", "--json"]):
            result = rtdump.run(*arguments, core, env={name: secret})
            assert "crash." in result.stdout
            assert not any(text in result.stdout + result.stderr for text in (name, secret))
