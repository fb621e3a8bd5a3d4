"""Real dumps read through stand-in DWARF must give what they give with the built-in layout."""

import functools
import os

import pytest

from dumpmaker import cache
from dumpmaker.errors import FixtureError
from harness.stand_in import write_symbols

RELEASES = ["5.0.17", "8.0.34", "10.0.12"]
# clang describes a class only where it emits a constructor.
NEVER_CONSTRUCTED = ("MethodTable", "ArrayBase", "StringObject", "ExceptionObject")
SCENARIOS = [
    "chunk-assert",
    "orphan",
    "precode-reset-assert",
    "precode-wrong-target",
    "unhandled-main",
    "object-overrun",
]
SCENARIOS += ["deadlock-two-locks", "objects"]
if os.environ.get("RTDUMP_EVERY_SCENARIO"):
    SCENARIOS = sorted(set(cache.scenarios(cache.app_for("8.0.34"))) - {"huge-heap", "large-heap", "web-service"})


@pytest.fixture(scope="session")
def symbols(tmp_path_factory):
    return functools.cache(lambda version, without: write_symbols(version, tmp_path_factory.mktemp("dwarf"), without))


def compare(rtdump, dump, folders):
    expected = rtdump.report(dump.core)
    for folder in folders:
        report = rtdump.report(dump.core, "--search", folder)
        assert report["runtime"]["layout"] == "dwarf"
        for part in ("findings", "signature", "threads"):
            assert report[part] == expected[part]
        # The last check counts the files that were looked for.
        assert report["checks"][:-1] == expected["checks"][:-1]
    return expected


@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.parametrize("version", RELEASES)
def test_findings_are_those_of_the_builtin_layout(dumps, version, scenario, symbols, rtdump):
    try:
        dump = dumps.get(version, scenario, "kernel")
    except FixtureError as error:
        if not os.environ.get("RTDUMP_EVERY_SCENARIO"):
            raise
        pytest.skip(f"the scenario does not run on this release: {error}")
    compare(rtdump, dump, [symbols(version, ()), symbols(version, NEVER_CONSTRUCTED)])


def test_owner_of_the_thread_store_lock(dumps, symbols, rtdump):
    dump = dumps.get("10.0.12", "deadlock-profiler", "kernel")
    assert compare(rtdump, dump, [symbols("10.0.12", ())]).finding("deadlock.thread-store")


@pytest.mark.parametrize("version", RELEASES)
def test_commands_that_need_members_of_other_names(dumps, version, symbols, rtdump):
    dump = dumps.get(version, "objects", "kernel")
    worker = dump.answers["threads"][0]["os_id"]
    commands = ["dumpdomain", "dumpheap -stat", f"setthread --tid {worker}", "dso", "clrstack -all", "gchandles"]
    commands += [f"dumpobj {dump.answers['facts']['by_static']}"]
    words = [word for command in commands for word in ("-c", command)]
    expected = rtdump.run("sos", dump.core, *words)
    assert "Name:" in expected.stdout and " instance " in expected.stdout
    assert "[HelperMethodFrame" in expected.stdout or version != "8.0.34"
    assert rtdump.run("sos", dump.core, "--search", symbols(version, ()), *words).stdout == expected.stdout
