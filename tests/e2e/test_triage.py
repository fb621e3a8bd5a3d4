"""Batch triage of folders and archives: the buckets, limits, resuming and merging."""

import gzip
import json
import os
import shlex
import shutil
import subprocess
import tarfile
import zipfile

import pytest

from dumpmaker.cache import LATEST
from dumpmaker.process import Launch, start
from harness.helix import Helix, add_work_item, zip_of
from harness.triage import ASSERT_LOG, bucket_members, committed, triage

pytestmark = pytest.mark.usefixtures("private_cache")

CAUSES = (
    "chunk-assert",
    "runtime-assert",
    "debug-assert",
    "fail-fast",
    "native-fault",
    "native-abort",
    "stack-overflow",
    "unhandled-main",
)
RUNS = [(version, producer) for version in LATEST for producer in ("heap", "kernel")]
EXPECTED = sorted(sorted(f"{cause}.{version}.{producer}" for version, producer in RUNS) for cause in CAUSES)


@pytest.fixture(scope="module")
def job(dumps, tmp_path_factory):
    """A work item for each cause, runtime and producer."""
    folder = tmp_path_factory.mktemp("job")
    for cause in CAUSES:
        for version, producer in RUNS:
            add_work_item(folder, f"{cause}.{version}.{producer}", dumps.get(version, cause, producer))
    return folder


def test_a_job_in_a_folder_gives_one_bucket_for_each_cause(rtdump, job):
    report = triage(rtdump, job)
    assert bucket_members(report) == EXPECTED
    assert [dump["error"] for dump in report["dumps"]] == [None] * len(CAUSES) * len(RUNS)
    for bucket in report["buckets"]:
        assert (bucket["count"], bucket["platforms"]) == (len(RUNS), ["linux-x64"])
        assert bucket["runtimes"] == sorted(LATEST, key=lambda version: int(version.split(".")[0]))
        assert bucket["signature"] == rtdump.report(bucket["example"])["signature"]


def test_a_job_in_a_zip_gives_the_same_buckets(every_build, job, tmp_path):
    with zipfile.ZipFile(tmp_path / "job.zip", "w") as archive:
        for file in job.rglob("*"):
            archive.write(file, file.relative_to(job))
    for rtdump in every_build:
        report = triage(rtdump, tmp_path / "job.zip")
        assert bucket_members(report) == EXPECTED
        assert all(dump["path"].startswith(f"{tmp_path}/job.zip/workitems/") for dump in report["dumps"])
    (tmp_path / "job.zip").unlink()


def test_a_job_on_an_unreliable_server_gives_the_same_buckets(every_build, job):
    with Helix(Helix.items_of(job), flaky=True) as helix:
        for rtdump in every_build:
            assert bucket_members(triage(rtdump, helix.url)) == EXPECTED
        # Each dump was cut once and resumed, and came from the cache after that.
        assert sum("Range" in headers for _, headers in helix.blobs.requests) == len(CAUSES) * len(RUNS)
        assert {count for name, count in helix.blobs.visits.items() if "/core" in name} == {2}


@pytest.mark.parametrize("pattern", ["workitems/*", "workitems/*/core*"])
def test_gnu_parallel_and_a_merge_give_the_report_of_one_run(every_build, job, pattern):
    plain, rtdump = every_build[0], every_build[-1]
    command = f"{shlex.quote(str(plain.path))} triage --json {{}}"
    parts = subprocess.run(["parallel", command, ":::", *job.glob(pattern)], capture_output=True, text=True).stdout
    for form in ("json", "html") if pattern == "workitems/*" else ("table",):
        merged = rtdump.run("triage", "--format", form, "--merge", "-", input=parts)
        assert (merged.returncode, merged.stdout) == (1, plain.run("triage", "--format", form, job).stdout)


def test_dumps_are_found_by_content_and_bad_ones_are_rows(rtdump, tmp_path):
    folder = tmp_path / "in"
    (folder / "deep").mkdir(parents=True)
    shutil.copy(committed("orphan-running"), folder / "deep" / "no-name.txt")
    (folder / "core.12").write_bytes(b"")
    (folder / "windows.bin").write_bytes(b"MDMP" + bytes(100))
    (folder / "notes.gz").write_bytes(gzip.compress(b"no dump"))
    shutil.copy("/bin/true", folder / "program")
    (folder / "loop").symlink_to(folder)
    os.mkfifo(folder / "pipe")
    report = triage(rtdump, folder, tmp_path / "missing")
    assert [bucket["dumps"] for bucket in report["buckets"]] == [[f"{folder}/deep/no-name.txt"]]
    errors = {os.path.basename(dump["path"]): dump["error"] for dump in report["dumps"] if dump["error"]}
    assert errors.keys() == {"core.12", "windows.bin", "missing"}
    assert "empty" in errors["core.12"] and "minidump" in errors["windows.bin"]
    assert rtdump.run("triage", folder / "core.12").returncode == 2


def test_an_assert_without_a_dump_joins_the_bucket_of_its_dumps(rtdump, dumps, tmp_path):
    dump = dumps.get(LATEST[-1], "runtime-assert")
    add_work_item(tmp_path / "job", "dumped", dump)
    text = dump.log.read_text()
    stamped = "".join(f"2026-01-02T03:04:05.678Z \x1b[31m{line}\x1b[0m\n" for line in text.splitlines())
    saved = {"crlf": text.replace("\n", "\r\n").encode("utf-8-sig"), "wide": text.encode("utf-16")}
    for name, contents in {**saved, "stamped": stamped.encode(), "passed": b"all tests passed\n"}.items():
        (tmp_path / "job/workitems" / name).mkdir()
        for log in ("console.1.log", "output.txt"):
            (tmp_path / "job/workitems" / name / log).write_bytes(contents)
    report = triage(rtdump, tmp_path / "job")
    [bucket] = report["buckets"]
    assert (bucket["count"], bucket["work_items"]) == (4, ["crlf", "dumped", "stamped", "wide"])
    assert bucket["example"].endswith(".dmp")
    assert [dump["work_item"] for dump in report["dumps"] if dump["has_dump"]] == ["dumped"]


@pytest.mark.parametrize("valid", [True, False])
def test_a_crash_report_speaks_for_a_dump_that_is_lost(rtdump, tmp_path, valid):
    settings = {"DOTNET_DbgEnableMiniDump": "1", "DOTNET_DbgMiniDumpName": "core", "DOTNET_EnableCrashReport": "1"}
    with start(Launch.of(LATEST[-1], "unhandled-main", settings), tmp_path) as process:
        process.wait_until_dead()
    path = tmp_path / "core.crashreport.json"
    if not valid:
        path.write_text(path.read_text().replace("Fixture.dll", 'Fix"tu\\re.dll')[:-9])
    [whole] = triage(rtdump, tmp_path)["dumps"]
    assert (whole["crash_report"], whole["log"]) == (str(path), str(tmp_path / "console.log"))
    os.truncate(tmp_path / "core", 10)
    [lost] = triage(rtdump, tmp_path / "core", status=2)["dumps"]
    assert "Ledger.PostingException in Fixtures.Crashes.ThrowThreeDeep()" in lost["error"]


@pytest.mark.parametrize("mode", ["w", "w:gz", "w:bz2", "w:xz"])
def test_tar_archives_are_read(rtdump, tmp_path, mode):
    (tmp_path / "console.log").write_text(ASSERT_LOG)
    with tarfile.open(tmp_path / "results", mode) as archive:
        archive.add(tmp_path / "console.log", "workitems/größe/console.log")
    assert bucket_members(triage(rtdump, tmp_path / "results")) == [["größe"]]


def test_an_archive_writes_only_into_the_cache(rtdump, tmp_path, private_cache):
    outside = tmp_path / "outside"
    outside.mkdir()
    (tmp_path / "log").write_text(ASSERT_LOG)
    with tarfile.open(tmp_path / "odd.tar", "w") as archive:
        link = tarfile.TarInfo("door")
        link.type, link.linkname = tarfile.SYMTYPE, str(outside)
        archive.addfile(link)
        for name in ("door/a.log", "../../../outside/b.log", f"{outside}/c.log", "x" * 300 + ".log"):
            entry = archive.gettarinfo(tmp_path / "log")
            entry.name = name
            with (tmp_path / "log").open("rb") as contents:
                archive.addfile(entry, contents)
    assert triage(rtdump, tmp_path / "odd.tar")["buckets"][0]["count"] == 4
    assert not list(outside.iterdir())
    assert len(list(private_cache.rglob("*.log"))) == 4


def test_an_archive_that_is_cut_or_too_large_gives_what_came_before(rtdump, tmp_path):
    whole = zip_of({"console.log": ASSERT_LOG, "core": bytes(3 << 20)})
    (tmp_path / "large.zip").write_bytes(whole)
    (tmp_path / "cut.zip").write_bytes(whole[:100000])
    report = triage(rtdump, "--unpack-limit", "2", tmp_path / "large.zip", tmp_path / "cut.zip")
    assert report["buckets"][0]["count"] == 2
    cut, large = (dump["error"] for dump in report["dumps"] if dump["error"])
    assert "cut or damaged" in cut and "more than 2 MiB" in large


def test_a_dump_that_needs_too_much_memory_is_a_row(every_build, tmp_path):
    (tmp_path / "a.log").write_text(ASSERT_LOG)
    (tmp_path / "b.log").write_text(ASSERT_LOG + "padding\n" * (4 << 20))
    report = triage(every_build[0], "--memory-limit", "16", tmp_path / "a.log", tmp_path / "b.log")
    assert [dump["error"] and "16 MiB" in dump["error"] for dump in report["dumps"]] == [None, True]


def test_kept_results_are_reused_and_merge(rtdump, tmp_path):
    folder, results = tmp_path / "in", tmp_path / "results.jsonl"
    folder.mkdir()
    for name in ("orphan-running", "stacks"):
        shutil.copy(committed(name), folder / name)
    first = triage(rtdump, "-j1", "--results", results, folder)
    results.write_bytes(results.read_bytes()[:-50])
    resumed = rtdump.run("triage", "--json", "--results", results, folder)
    assert "resuming: 1 of 2" in resumed.stderr
    assert json.loads(resumed.stdout) == first == triage(rtdump, "--merge", results, results)


def test_a_file_of_another_kind_is_neither_merged_nor_overwritten(rtdump, tmp_path):
    other = tmp_path / "other.json"
    for contents, cause in (("not json", "not the JSON"), ("{}", "not what"), ('{"schema_version": 9}', "later")):
        other.write_text(contents)
        result = rtdump.run("triage", "--merge", other)
        assert result.returncode == 2 and cause in result.stderr
    assert rtdump.run("triage", "--results", other, tmp_path).returncode == 2
    assert other.read_text() == contents


def test_results_of_the_first_schema_still_merge(rtdump):
    stored = '{"schema_version":1,"dumps":[{"path":"a","signature":"s","error":null},{"path":"b","error":"e"}]}'
    report = json.loads(rtdump.run("triage", "--json", "--merge", "-", input=stored).stdout)
    assert [(bucket["signature"], bucket["dumps"]) for bucket in report["buckets"]] == [("s", ["a"])]
