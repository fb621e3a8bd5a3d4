"""Inputs as people have them: each is read, or refused with its true cause. Triage loses none."""

import bz2
import gzip
import json
import os
import shutil
import subprocess
import tarfile

import pytest

from harness.helix import zip_of
from harness.program import SANITIZER_SETTINGS
from harness.tools import run_tool
from harness.triage import ASSERT_LOG, committed, triage

pytestmark = pytest.mark.usefixtures("private_cache")

CHUNK_SIGNATURE = "chunk.bad-method-table | HasPerInstInfo() | methodtable.h"
# Root reads any file, unless it gives up these rights.
AS_A_USER = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []


def run_wrapped(wrapper, rtdump, *arguments, **options):
    command = [*wrapper, rtdump.path, *arguments]
    env = {**os.environ, **SANITIZER_SETTINGS}
    return subprocess.run(command, capture_output=True, text=True, timeout=120, env=env, check=False, **options)


@pytest.fixture(scope="module")
def core(tmp_path_factory):
    path = tmp_path_factory.mktemp("plain") / "core"
    run_tool("zstd", "-dq", committed("chunk-assert"), "-o", path)
    return path


def log_for(rtdump, core):
    """An assert that the dump's memory does not hold."""
    report = rtdump.report(core)
    return ASSERT_LOG.replace("PID 21", f"PID {report['dump']['pid']}").replace("34", str(report["crash"]["os_id"]))


def pack(kind, folder):
    """An archive of a compressed dump."""
    path, dump = folder / f"packed.{kind}", committed("chunk-assert")
    if kind == "zip":
        path.write_bytes(zip_of({"a/core.zst": dump.read_bytes(), "notes.txt": "nothing"}))
    elif kind == "7z":
        run_tool("cmake", "-E", "tar", "cf", path, "--format=7zip", dump.name, cwd=dump.parent)
    else:
        with tarfile.open(path, f"w:{kind.partition('.')[2]}") as archive:
            archive.add(dump, "core")
    return path


@pytest.mark.parametrize("kind", ["zip", "7z", "tar", "tar.gz", "tar.bz2"])
def test_an_archive_with_one_dump_opens_as_a_file_and_through_a_pipe(rtdump, tmp_path, kind):
    archive = pack(kind, tmp_path)
    assert rtdump.report(archive)["signature"] == CHUNK_SIGNATURE
    assert [bucket["signature"] for bucket in triage(rtdump, tmp_path)["buckets"]] == [CHUNK_SIGNATURE]
    with subprocess.Popen(["cat", archive], stdout=subprocess.PIPE) as cat:
        assert "10.0.12" in rtdump.run("sos", "-", "-c", "eeversion", stdin=cat.stdout).stdout


@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_a_piped_dump_keeps_its_name(rtdump, name):
    with subprocess.Popen(["cat", committed("chunk-assert")], stdout=subprocess.PIPE) as cat:
        assert rtdump.report(name, stdin=cat.stdout)["dump"]["path"] == name
    with subprocess.Popen(["cat", committed("chunk-assert")], stdout=subprocess.PIPE) as cat:
        [dump] = triage(rtdump, name, stdin=cat.stdout)["dumps"]
    assert (dump["path"], dump["signature"]) == (name, CHUNK_SIGNATURE)


def test_what_is_refused_gets_its_cause_and_a_way_on(rtdump, tmp_path):
    (tmp_path / "a.log").write_text(ASSERT_LOG)
    run_tool("zip", "-q", "-P", "password", "locked.zip", "a.log", cwd=tmp_path)
    dump = committed("stacks").read_bytes()
    (tmp_path / "two.zip").write_bytes(zip_of({"core.1": dump, "core.2": dump}))
    (tmp_path / "none.zip").write_bytes(zip_of({"a.log": ASSERT_LOG}))
    (tmp_path / "a.rar").write_bytes(b"Rar!\x1a\x07\x01\x00" + bytes(99))
    for name, words in {
        ".": "directory; rtdump triage",
        "locked.zip": "encrypted; unpack it with its password",
        "two.zip": "2 dumps, such as two.zip/core.1; rtdump triage",
        "none.zip": "no dump; rtdump triage",
        "a.rar": "unpack it yourself",
    }.items():
        result = rtdump.run(name, cwd=tmp_path)
        assert result.returncode == 2 and words in result.stderr
    assert "encrypted" in triage(rtdump, tmp_path / "locked.zip", status=2)["dumps"][0]["error"]
    assert "cannot hold both" in rtdump.run("--log", "-", "-").stderr
    with subprocess.Popen(["yes"], stdout=subprocess.PIPE) as endless:
        assert "text file" in rtdump.run("-", stdin=endless.stdout).stderr
        endless.kill()


def test_a_log_may_be_compressed_or_piped(rtdump, core, tmp_path):
    text = log_for(rtdump, core)
    (tmp_path / "core").symlink_to(core)
    assert "count > 0" not in rtdump.run(tmp_path / "core").stdout
    for name in ("-", "/dev/stdin"):
        assert "count > 0" in rtdump.run("--log", name, core, input=text).stdout
        assert "count > 0" in triage(rtdump, "--log", name, core, input=text)["dumps"][0]["report"]
    assert "count > 0" in triage(rtdump, "-", input=text)["buckets"][0]["signature"]
    for name, packed in {"c.log.gz": gzip.compress(text.encode()), "c.LOG.1.bz2": bz2.compress(text.encode())}.items():
        (tmp_path / name).write_bytes(packed)
        assert "count > 0" in rtdump.run(tmp_path / "core").stdout
        assert [dump["log"] for dump in triage(rtdump, tmp_path)["dumps"]] == [str(tmp_path / name)]
        (tmp_path / name).unlink()


def test_asserts_at_both_ends_of_a_very_long_log_are_found(every_build, tmp_path):
    """It is longer than the 256 MiB that can be held at once."""
    padding = run_tool("zstd", "-1", input=(b"x" * 4095 + b"\n") * 4096, text=False)
    first, last = (ASSERT_LOG.replace("21", pid).encode() for pid in ("1", "2"))
    ends = [run_tool("zstd", input=text, text=False) for text in (first, last)]
    (tmp_path / "long.log.zst").write_bytes(ends[0] + padding * 17 + ends[1])
    (tmp_path / "known.json").write_text(json.dumps({"ErrorMessage": ["(PID 1 ", "(PID 2 "]}))
    report = triage(every_build[0], "--known", tmp_path / "known.json", tmp_path / "long.log.zst")
    assert ([dump["pid"] for dump in report["dumps"]], report["buckets"][0]["known"]) == ([1, 2], True)


def test_an_assert_after_thousands_of_exceptions_is_found(rtdump, tmp_path):
    (tmp_path / "console.log").write_text("Unhandled exception. System.TimeoutException: x\n" * 5000 + ASSERT_LOG)
    for path in (tmp_path, tmp_path / "console.log"):
        assert any("count > 0" in bucket["signature"] for bucket in triage(rtdump, path)["buckets"])


def test_every_file_is_accounted_for(rtdump, tmp_path):
    shutil.copy(committed("stacks"), tmp_path / "sound")
    (tmp_path / "notes.xml").write_text("<a/>")
    (tmp_path / "library.nupkg").write_bytes(zip_of({"a": "b"}))
    (tmp_path / "passed.log").write_text("passed\n")
    (tmp_path / "dangling").symlink_to("nowhere")
    os.mkfifo(tmp_path / "pipe")
    many = "".join(ASSERT_LOG.replace("21", str(pid)) for pid in range(1, 100))
    report = triage(rtdump, tmp_path, status=0)
    assert {os.path.basename(file["path"]) for file in report["dumps"] + report["skipped"]} == set(os.listdir(tmp_path))
    assert triage(rtdump, "--merge", "-", status=0, input=json.dumps(report) * 2) == report
    for form in ("table", "markdown", "html"):
        assert "library.nupkg" in rtdump.run("triage", "--format", form, tmp_path).stdout
    assert [file["in_part"] for file in triage(rtdump, "-", input=many)["skipped"]] == [True]
    (tmp_path / "cut.gz").write_bytes(gzip.compress(b"anything")[:9])
    assert "cut or damaged" in triage(rtdump, tmp_path, status=2)["dumps"][1]["error"]


@pytest.mark.parametrize("name", ["coredump.4242", "no-name", "console.log", "closed/core"])
def test_a_file_that_may_not_be_read_fails_until_it_may(rtdump, tmp_path, name):
    path = tmp_path / "in" / name
    path.parent.mkdir(parents=True)
    path.write_bytes(ASSERT_LOG.encode() if name.endswith(".log") else committed("chunk-assert").read_bytes())
    barrier = path.parent if "/" in name else path
    arguments = ["triage", "--results", tmp_path / "results", tmp_path / "in"]
    barrier.chmod(0o400 if "/" in name else 0)
    refused = run_wrapped(AS_A_USER, rtdump, *arguments)
    barrier.chmod(0o700)
    assert refused.returncode == 2 and f"not analysed\n  {path}: Permission denied" in refused.stdout
    assert run_wrapped(AS_A_USER, rtdump, *arguments).returncode == 1


def test_only_a_lasting_failure_is_kept(rtdump, tmp_path):
    (tmp_path / "in").mkdir()
    shutil.copy(committed("chunk-assert"), tmp_path / "in")
    (tmp_path / "in" / "core.1").write_bytes(b"")
    arguments = ["--results", tmp_path / "results", tmp_path / "in"]
    assert len(triage(rtdump, *arguments, status=2, env={"TMPDIR": str(tmp_path / "absent")})["dumps"]) == 2
    assert [dump["error"] for dump in triage(rtdump, "--merge", arguments[1], status=2)["dumps"]] == [
        "the file is empty"
    ]
    assert triage(rtdump, *arguments)["buckets"][0]["signature"] == CHUNK_SIGNATURE


def test_an_analysis_that_takes_too_long_fails_and_is_not_kept(rtdump, tmp_path):
    (tmp_path / "a.log.zst").write_bytes(run_tool("zstd", input=b"a\n" * (8 << 20), text=False) * 500)
    arguments = ["--timeout", "1", "--results", tmp_path / "results", tmp_path / "a.log.zst"]
    assert "took more than 1 s" in triage(rtdump, *arguments, status=2)["dumps"][0]["error"]
    assert not (tmp_path / "results").read_text()


def test_a_dump_that_shrinks_while_it_is_open_gives_a_message(rtdump, core, tmp_path):
    shutil.copy(core, tmp_path)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([rtdump.path, "--log", "-", tmp_path / "core"], text=True, **pipes) as report:
        # The log is read once the dump is open, and this is more than a pipe holds.
        report.stdin.write("a line\n" * 200_000)
        os.truncate(tmp_path / "core", 0)
        _, complaint = report.communicate(timeout=120)
    assert report.returncode == 2 and "the dump changed while it was read" in complaint


@pytest.mark.parametrize("command", [[], ["triage"]])
def test_a_full_temporary_folder_gives_a_message(rtdump, core, tmp_path, command):
    """The dump's data fits, but on a tmpfs each hole that is read takes room too. The mount is private to the run."""
    script = 'mount -t tmpfs -o "size=$1" tmpfs "$0" && shift && TMPDIR="$0" exec "$@"'
    data = core.read_bytes()
    pages = sum(any(data[at : at + 4096]) for at in range(0, len(data), 4096))
    for size in ("1m", str(pages * 4096)):
        wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, tmp_path, size]
        result = run_wrapped(wrapper, rtdump, *command, committed("chunk-assert"))
        assert result.returncode == 2 and "No space left" in result.stderr and "TMPDIR" in result.stderr
