"""Triage that is killed, resumed, spread over workers or run by Helix gives the result of one plain run."""

import json
import os
import random
import re
import shutil
import subprocess
import time

import pytest

from harness.helix import zip_of
from harness.program import ROOT
from harness.triage import assert_log, committed, triage

pytestmark = pytest.mark.usefixtures("private_cache")

KILL_ROUNDS = int(os.environ.get("RTDUMP_KILL_ROUNDS", "6"))
MANUAL = (ROOT / "docs" / "triage.md").read_text()
NAMES = ("chunk-assert", "orphan-running", "stacks")


@pytest.fixture
def folder(tmp_path):
    """Dumps with their logs, loose and in an archive, among files of every other kind."""
    folder = tmp_path / "dumps"
    folder.mkdir()
    for name in NAMES:
        (folder / f"{name}.dmp").symlink_to(committed(name))
        shutil.copy(committed(name).with_name("console.log"), folder / f"console.{len(name)}.log")
    for pid in range(1, 13):
        (folder / f"test{pid}.log").write_text(assert_log(f"size == {pid % 3}", pid))
    packed = {"core": committed("orphan-running").read_bytes(), "a.log": assert_log("packed")}
    (folder / "more.zip").write_bytes(zip_of(packed))
    (folder / "core.1").write_bytes(b"")
    (folder / "results.xml").write_text("<tests/>")
    return folder


def test_a_run_that_is_killed_and_run_again_gives_the_same_result(every_build, folder, private_cache, tmp_path):
    rtdump, chance, resumed = every_build[0], random.Random(1), 0
    start = time.monotonic()
    expected = rtdump.run("triage", "--json", folder)
    whole = time.monotonic() - start
    for round_number in range(KILL_ROUNDS):
        shutil.rmtree(private_cache)
        arguments = ["triage", "--json", folder, *(["--results", tmp_path / str(round_number)] * (round_number % 2))]
        with subprocess.Popen([rtdump.path, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
            time.sleep(whole * chance.random() ** 2)
            run.kill()
        again = rtdump.run(*arguments)
        assert (again.returncode, again.stdout) == (expected.returncode, expected.stdout)
        resumed += "resuming" in again.stderr
    print(f"{resumed} of {KILL_ROUNDS} runs resumed")


def test_a_killed_run_resumes_from_the_cache(rtdump, folder, private_cache):
    """A log that unpacks to 8 GB keeps the first run from ending."""
    slow = folder / "z.log.zst"
    slow.write_bytes(subprocess.run(["zstd"], input=b"a\n" * (8 << 20), capture_output=True, check=True).stdout * 500)
    with subprocess.Popen([rtdump.path, "triage", "-j1", folder], stdout=subprocess.DEVNULL) as run:
        while not any(b"\n" in journal.read_bytes() for journal in private_cache.glob("runs/*")):
            assert run.poll() is None
            time.sleep(0.01)
        run.kill()
    slow.write_text("short\n")
    assert "resuming" in rtdump.run("triage", folder).stderr


def test_a_stored_result_is_renewed_when_its_log_arrives(rtdump, folder, tmp_path):
    late = folder / f"console.{len('chunk-assert')}.log"
    text, arguments = late.read_text(), ["--results", tmp_path / "results", folder]
    late.unlink()
    assert not any(dump["log"] == str(late) for dump in triage(rtdump, *arguments)["dumps"])
    late.write_text(text)
    assert triage(rtdump, *arguments) == triage(rtdump, folder)


@pytest.mark.parametrize("named", [False, True])
def test_a_dump_finds_its_log_among_hundreds(every_build, tmp_path, named):
    """The others name its pid too, as they do where containers hand out the same few."""
    for number in range(300):
        (tmp_path / f"a{number}.log").write_text("passed; the run before left coredump.21146.dmp\n")
    shutil.copy(committed("chunk-assert").with_name("console.log"), tmp_path / "z.log")
    dumps = [tmp_path / f"core.{number}" for number in range(8 if named else 1)]
    for dump in dumps:
        dump.symlink_to(committed("chunk-assert"))
    report = triage(every_build[0], *(dumps if named else [tmp_path]))
    assert [dump["log"] for dump in report["dumps"]] == [str(tmp_path / "z.log")] * len(dumps)
    assert len(report["skipped"]) == (0 if named else 300)


def shell(rtdump, script, folder, **variables):
    env = {**os.environ, "PATH": f"{rtdump.path.parent}:{os.environ['PATH']}", **variables}
    return subprocess.run(["sh", "-c", script], cwd=folder, env=env, capture_output=True, text=True, check=False)


def test_the_manuals_recipe_for_gnu_parallel(rtdump, folder, tmp_path):
    [recipe] = re.findall(r"^```sh\n(seq .*?)^```", MANUAL, re.DOTALL | re.MULTILINE)
    assert shell(rtdump, recipe, tmp_path).returncode == 1
    assert (tmp_path / "triage.html").read_text() == rtdump.run("triage", "--html", "dumps", cwd=tmp_path).stdout
    parts = (tmp_path / "parts.json").read_text()
    assert triage(rtdump, "--merge", "-", input=parts) == triage(rtdump, "dumps", cwd=tmp_path)
    reports = [json.loads(part) for part in re.findall(r"^\{$.*?^\}$", parts, re.DOTALL | re.MULTILINE)]
    assert sum(dump["has_dump"] and not dump["error"] for report in reports for dump in report["dumps"]) == 4
    incomplete = rtdump.run("triage", "--merge", "-", input="".join(map(json.dumps, reports[1:])))
    assert f"--shard {reports[0]['shard']}: its report is not among" in incomplete.stdout


def test_the_manuals_helix_post_command_prints_what_the_proposed_issue_matches(rtdump, tmp_path):
    [command] = re.findall(r"<HelixPostCommands>\$\(HelixPostCommands\);([^;]*)</HelixPostCommands>", MANUAL)
    places = {f"HELIX_{name}": tmp_path / name for name in ("CORRELATION_PAYLOAD", "WORKITEM_ROOT", "DUMP_FOLDER")}
    for place in places.values():
        place.mkdir()
    (places["HELIX_CORRELATION_PAYLOAD"] / "rtdump").symlink_to(rtdump.path)
    assert shell(rtdump, command, tmp_path, **places).stdout == "no dumps found\n"
    (places["HELIX_DUMP_FOLDER"] / "coredump.1.dmp").symlink_to(committed("chunk-assert"))
    printed = shell(rtdump, command, tmp_path, **places)
    markdown = rtdump.run("triage", "--markdown", places["HELIX_DUMP_FOLDER"]).stdout
    issue = json.loads(re.search("```json(.*)```", markdown, re.DOTALL)[1])
    assert printed.returncode == 0 and "bad-method-table" in issue["ErrorMessage"] in printed.stdout
