"""Every spelling of a command line that a release accepted means the same today."""

import json
import shlex
import shutil

import pytest

from harness.triage import ASSERT_LOG, committed

pytestmark = pytest.mark.usefixtures("private_cache")


@pytest.fixture
def run(rtdump, tmp_path):
    """Runs a line in a folder whose files have awkward names."""
    for name in ("core", "-core"):
        shutil.copy(committed("stacks"), tmp_path / name)
    for name in ("a.log", "--", "=b"):
        (tmp_path / name).write_text(ASSERT_LOG)
    return lambda line, **options: rtdump.run(*shlex.split(line), cwd=tmp_path, **options)


@pytest.mark.parametrize("posix", [{}, {"POSIXLY_CORRECT": "1"}])
@pytest.mark.parametrize(
    "line",
    [
        "core --json --no-files",
        "--no-files --json -- -core",
        "--log=a.log core --search . --search=. --json --json --no-files",
        "--log missing --log -- --json --no-files core",
        "--log ==b --log =b --cache= --json --no-files core",
    ],
)
def test_options_stand_anywhere_in_either_spelling(run, line, posix):
    result = run(line, env=posix)
    assert json.loads(result.stdout)["threads"], result.stderr


def test_commands_keep_their_order_in_every_spelling(run):
    mixed = run("sos -c=eeversion core --command=threads -cclrthreads --no-files --command eeversion -c threads")
    plain = run("sos --no-files core -c eeversion -c threads -c clrthreads -c eeversion -c threads")
    assert (mixed.returncode, mixed.stdout) == (0, plain.stdout)


@pytest.mark.parametrize("jobs", ["-j2", "-j 2", "-j=2", "--jobs 2", "--jobs=2", "-j0 --jobs 1"])
def test_a_short_option_takes_its_value_in_every_spelling(run, jobs):
    assert run(f"triage a.log {jobs}").returncode == 1


@pytest.mark.parametrize(
    "line, complaint",
    [
        ("core --log", "--log needs a value"),
        ("triage a.log -j", "-j needs a value"),
        ("triage a.log -j =2", "not =2"),
        ("--json=1 core", "--json takes no value"),
        ("core --colour=no", "unknown option --colour=no; see rtdump --help"),
        ("sos core -threads", "unknown option -threads; see rtdump sos --help"),
        ("core -c threads", "-c belongs to rtdump sos"),
        ("core -- --json", "name one dump"),
    ],
)
def test_wrong_usage_is_named(run, line, complaint):
    result = run(line)
    assert result.returncode == 2 and complaint in result.stderr
