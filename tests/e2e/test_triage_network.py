"""The Helix client, plain URLs and symbol servers, against servers on the loopback interface."""

import hashlib
import json
import re
import shutil
import struct
import subprocess
import threading
import uuid

import pytest

from dumpmaker import cache
from dumpmaker.cache import LATEST
from dumpmaker.process import Launch
from dumpmaker.producers import make_dumps
from harness.helix import JOB, Helix, serve, serve_files, zip_of
from harness.triage import ASSERT_LOG, bucket_members, committed, triage

pytestmark = pytest.mark.usefixtures("private_cache")

TOKEN = "test-token-1234"
LOG = {"console": ASSERT_LOG.encode()}
ORPHAN = {"dumps/core.1": committed("orphan-running")}


def dump_and_move_files(folder, producer):
    """A dump of a program whose files are no longer where it had them, and where they are now."""
    launch = Launch.of(LATEST[-1], "native-fault")
    shutil.copytree(launch.app, folder / "app")
    make_dumps(Launch(launch.runtime, folder / "app", launch.scenario), {producer: folder / "dump"})
    return folder / "dump" / "core", (folder / "app").rename(folder / "moved")


@pytest.fixture(scope="module")
def kernel_core(tmp_path_factory):
    """It holds no metadata."""
    return dump_and_move_files(tmp_path_factory.mktemp("kernel"), "kernel")


@pytest.fixture(scope="module")
def heap_dump(tmp_path_factory):
    """It records the identity of each file."""
    return dump_and_move_files(tmp_path_factory.mktemp("heap"), "heap")


def frames_of(report):
    return [frame for thread in report["threads"] for frame in thread["frames"]]


@pytest.mark.parametrize(
    "route, expected",
    [
        ("/api/jobs/{job}/workitems?api-version=2019-06-17", ["a b", "c"]),
        ("/api/2019-06-17/jobs/{job}/details", ["a b", "c"]),
        ("/api/2019-06-17/jobs/{job}/workitems/a%20b/console", ["a b"]),
        ("/api/jobs/{job}/workitems/c/", ["c"]),
    ],
)
def test_every_spelling_of_a_job_or_work_item(rtdump, route, expected):
    with Helix({"a b": LOG, "c": LOG, "passed": {}}) as helix:
        report = triage(rtdump, helix.api.url + route.format(job=JOB))
    assert bucket_members(report) == [expected]
    assert not any(dump["error"] for dump in report["dumps"])


@pytest.mark.parametrize("in_url", [False, True])
def test_the_token_reaches_only_helix(rtdump, private_cache, in_url):
    with Helix({"a": {**LOG, "lost.dmp": None}}, token=TOKEN) as helix:
        refused = rtdump.run("triage", helix.url)
        assert refused.returncode == 2 and "HELIX_ACCESS_TOKEN" in refused.stdout
        url, env = (f"{helix.url}?access_token={TOKEN}", {}) if in_url else (helix.url, {"HELIX_ACCESS_TOKEN": TOKEN})
        result = rtdump.run("triage", "--json", url, env=env)
    found, lost = json.loads(result.stdout)["dumps"]
    assert found["signature"] and "HTTP 404" in lost["error"]
    assert helix.blobs.requests and TOKEN not in str(helix.blobs.requests)
    for secret in (TOKEN, "SIGNATURE"):
        assert secret not in result.stdout + result.stderr + str(list(private_cache.rglob("*")))


def test_names_from_a_server_stay_in_the_cache(rtdump, tmp_path, private_cache):
    names = ("../" * 6 + f"{tmp_path.name}/a.log", f"{tmp_path}/b.log", "..\\..\\c.log")
    with Helix({"a": dict.fromkeys(names, ASSERT_LOG.encode())}) as helix:
        triage(rtdump, helix.url)
    assert not list(tmp_path.iterdir())
    assert len(list(private_cache.glob("helix/*/*/workitems/a/**/*.log"))) == 3


@pytest.mark.parametrize(
    "status, headers, cause",
    [
        (302, {"Location": "/core"}, "redirected more than"),
        (302, {"Location": "file:///nonexistent"}, "neither http nor https"),
        (500, {}, "HTTP 500"),
    ],
)
def test_a_server_that_never_delivers_is_given_up(rtdump, status, headers, cause):
    with serve(lambda request: request.reply(status, **headers)) as server:
        result = rtdump.run(f"{server.url}/core?sig=SIGNATURE")
    assert result.returncode == 2 and cause in result.stderr and "SIGNATURE" not in result.stderr


def test_a_url_opens_one_dump_and_notices_a_change(rtdump):
    offered = {"name": "orphan-running"}

    def answer(request):
        request.reply_file(committed(offered["name"]).read_bytes(), etag=f'"{offered["name"]}"')

    with serve(answer) as server:
        for name in ("orphan-running", "orphan-running", "stacks"):
            offered["name"] = name
            assert rtdump.report(f"{server.url}/core")["signature"] == rtdump.report(committed(name))["signature"]
    assert ["If-None-Match" in headers for _, headers in server.requests] == [False, True, True]


def test_a_path_in_a_report_opens_its_dump(rtdump):
    with Helix({"one": ORPHAN, "two": ORPHAN}) as helix:
        [bucket] = triage(rtdump, helix.url)["buckets"]
        assert rtdump.report(bucket["example"])["signature"] == bucket["signature"]
        assert rtdump.report(f"{helix.url}/workitems/two")["signature"] == bucket["signature"]
        ambiguous = rtdump.run(helix.url)
    assert ambiguous.returncode == 2 and "2 dumps" in ambiguous.stderr


@pytest.mark.parametrize("payload", ["item", "runtime.zip", None])
def test_a_dump_finds_its_assemblies_in_the_payloads(rtdump, kernel_core, payload):
    core, app = kernel_core
    payloads = {payload: zip_of({f"bin/{file.name}": file.read_bytes() for file in app.iterdir()})} if payload else {}
    with Helix({"item": {"core.1": core}}, payloads=payloads) as helix:
        [dump] = triage(rtdump, helix.url)["dumps"]
    assert ("Ledger.Invoice.Post(System.Action)" in dump["report"]) == bool(payload)


def build_id(path):
    notes = subprocess.run(["eu-readelf", "-n", path], capture_output=True, text=True, check=True).stdout
    return re.search(r"Build ID: (\w+)", notes)[1]


def ssqp_keys(app):
    """By the published conventions."""
    assembly = (app / "Fixture.dll").read_bytes()
    [header] = struct.unpack_from("<I", assembly, 0x3C)
    timestamp, size = (struct.unpack_from("<I", assembly, header + offset)[0] for offset in (8, 24 + 56))
    guid = uuid.UUID(bytes_le=assembly.partition(b"RSDS")[2][:16]).hex
    return {
        f"/fixture.dll/{timestamp:08X}{size:x}/fixture.dll": app / "Fixture.dll",
        f"/fixture.pdb/{guid}FFFFFFFF/fixture.pdb": app / "Fixture.pdb",
        f"/libfixture.so/elf-buildid-{build_id(app / 'libfixture.so')}/libfixture.so": app / "libfixture.so",
    }


def knows_symbols(report):
    """Whether it names a static function, and whether it has a managed line."""
    frames = frames_of(report)
    return any(f["name"] == "store_through" for f in frames), any(f["kind"] == "managed" and f["line"] for f in frames)


def test_a_symbol_server_supplies_what_is_missing(rtdump, heap_dump):
    core, app = heap_dump
    keys = ssqp_keys(app)
    with serve_files(keys) as server:
        for options in ([], ["--no-files", "--symbol-server", server.url]):
            assert knows_symbols(rtdump.report(core, *options)) == (False, False)
        assert not server.requests
        assert knows_symbols(rtdump.report(core, "--symbol-server", server.url)) == (True, True)
        [dump] = triage(rtdump, "--symbol-server", server.url, core)["dumps"]
        assert "store_through" in dump["report"]
    assert max(server.visits[key] for key in keys) == 1


def test_debuginfod_supplies_a_native_library(rtdump, heap_dump):
    core, app = heap_dump
    library = app / "libfixture.so"
    with serve_files({f"/buildid/{build_id(library)}/executable": library}) as server:
        assert knows_symbols(rtdump.report(core, "--debuginfod", server.url)) == (True, False)


def test_a_file_of_another_build_is_refused(rtdump, heap_dump, private_cache):
    core, app = heap_dump
    other = cache.runtime(LATEST[0]).framework / "libSystem.Native.so"
    with serve_files(dict.fromkeys(ssqp_keys(app), other)) as server:
        result = rtdump.run("--json", "--symbol-server", server.url, core)
    assert knows_symbols(json.loads(result.stdout)) == (False, False)
    assert "of another build" in result.stderr
    assert not [file for file in private_cache.glob("symbols/**/*") if file.is_file()]


def test_a_stalled_symbol_server_costs_only_the_symbols(rtdump, heap_dump, tmp_path):
    """It is asked by one dump alone, and what was analysed without it is analysed again in the next run."""
    (tmp_path / "in").mkdir()
    for name in ("a.dmp", "b.dmp", "c.dmp"):
        (tmp_path / "in" / name).symlink_to(heap_dump[0])
    released, keys = threading.Event(), ssqp_keys(heap_dump[1])

    def answer(request):
        released.wait()
        request.reply(*((200, keys[request.route].read_bytes()) if request.route in keys else (404,)))

    with serve(answer) as server:
        arguments = ["-j1", "--results", tmp_path / "results", "--symbol-server", server.url, tmp_path / "in"]
        stalled = rtdump.run("triage", "--json", "--timeout", "6", *arguments)
        requests = len(server.requests)
        released.set()
        mended = triage(rtdump, *arguments)
    report = json.loads(stalled.stdout)
    assert (report["buckets"][0]["count"], requests, stalled.stderr.count("going on without")) == (3, 1, 1)
    assert "store_through" not in report["dumps"][0]["report"] and "store_through" in mended["dumps"][0]["report"]


def test_a_pdb_is_asked_for_with_its_checksum_and_one_refusal_drops_no_server(rtdump, heap_dump):
    """As NuGet's server does. The digest is of the PDB with its 20-byte id set to zero."""
    core, app = heap_dump
    keys, pdb = ssqp_keys(app), (app / "Fixture.pdb").read_bytes()
    at = pdb.index((app / "Fixture.dll").read_bytes().partition(b"RSDS")[2][:16])
    checksum = "SHA256:" + hashlib.sha256(pdb[:at] + bytes(20) + pdb[at + 20 :]).hexdigest()

    def answer(request):
        allowed = not request.route.endswith(".pdb") or request.headers["SymbolChecksum"] == checksum
        request.reply(*((200, keys[request.route].read_bytes()) if allowed and request.route in keys else (403,)))

    with serve(answer) as server:
        assert knows_symbols(rtdump.report(core, "--symbol-server", server.url)) == (True, True)
    assert set(server.visits) - set(keys)


def test_a_restricted_job_is_read_with_the_signature_of_its_results(rtdump):
    def answer_storage(request):
        signed = request.path.endswith("?sv=1&sig=SECRET")
        request.reply(*((200, ASSERT_LOG.encode()) if signed else (404,)))

    def answer_api(request):
        links = {"console.1.log": f"{storage.url}/c/a?helixlogtype=result", "other.log": f"{elsewhere.url}/b?own"}
        links["results.xml"] = f"{storage.url}/c/results.xml"
        answers = {
            "results": {"ResultsUri": f"{storage.url}/c", "ResultsUriRSAS": "?sv=1&sig=SECRET"},
            "workitems": [{"Name": "a", "State": "Finished"}, {"Name": "late", "State": "Running"}],
            "files": [{"Name": name, "Link": link} for name, link in links.items()],
        }
        request.reply(200, json.dumps(answers[request.route.rpartition("/")[2]]).encode())

    def answer_elsewhere(request):
        request.reply(200 if request.path == "/b?own" else 403, b"passed\n")

    with serve(answer_storage) as storage, serve(answer_elsewhere) as elsewhere, serve(answer_api) as api:
        result = rtdump.run("triage", "--json", f"{api.url}/api/jobs/{JOB}")
    report = json.loads(result.stdout)
    assert [(dump["work_item"], dump["error"]) for dump in report["dumps"]] == [("a", None)]
    assert {file["path"].rpartition("/")[2] for file in report["skipped"]} == {"late", "other.log", "results.xml"}
    assert "SECRET" not in result.stdout + result.stderr
