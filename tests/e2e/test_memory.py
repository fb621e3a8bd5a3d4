"""rtdump memory and rtdump diff on processes that leak in known ways, and on sound ones."""

import itertools
import json
import os
import time

import pytest

from dumpmaker.cache import LATEST
from dumpmaker.process import Launch, start
from dumpmaker.producers import dump_live, make_dumps
from harness.heap import ask
from harness.memory import memory, warnings
from harness.store import Dump

SERVER = {"DOTNET_gcServer": "1", "DOTNET_GCHeapCount": "2", "DOTNET_GCDynamicAdaptationMode": "0"}
SETUPS = list(itertools.product(["heap", "kernel"], [False, True], LATEST))
# Each kind of leak runs in this many setups, and in other ones than the next kind. There are 16.
SETUPS_EACH = int(os.environ.get("RTDUMP_MEMORY_SETUPS", "2"))
CHECKS = {}


def scenario(name):
    return lambda check: CHECKS.setdefault(name, check)


def only_holder(usage, kind):
    (finding,) = warnings(usage)
    assert (finding["id"], finding["evidence"]["kind"]) == ("memory.holder", kind)
    return finding["evidence"]


@scenario("leak-event")
def event(usage, dump):
    evidence = only_holder(usage, "event-handlers")
    assert evidence["path"] == usage["holders"][0]["path"] == ["Leaky.Bus.Changed", "10,000 Leaky.Session"]
    assert evidence["handler"].startswith("Leaky.Session.OnChanged(")
    assert usage["holders"][0]["retained"] == pytest.approx(dump.answers["facts"]["bytes"], rel=0.05)


@scenario("leak-timers")
def timers(usage, _):
    evidence = only_holder(usage, "timers")
    assert (evidence["timers"], evidence["period_ms"]) == (10_000, 3_600_000)
    assert evidence["callback"] == "Leaky.Poller.Tick(System.Object)"
    assert evidence["path"][-1] == "10,000 Leaky.Poller"


@scenario("leak-tokens")
def tokens(usage, _):
    evidence = only_holder(usage, "token-registrations")
    assert (evidence["holder"], evidence["item_count"]) == ("Leaky.Host.Stopping", 50_000)
    assert len(evidence["path"]) <= 5


@scenario("leak-registrations")
def registrations(usage, _):
    assert only_holder(usage, "token-registrations")["holder"] == "Leaky.Shop.Closing"


@scenario("leak-few-views")
def few_views(usage, _):
    assert only_holder(usage, "collection")["path"][:2] == ["Leaky.Bus.Changed", "5 Leaky.View"]
    (note,) = [finding["evidence"] for finding in usage["findings"] if finding["id"] == "memory.large"]
    assert (note["kind"], note["item_count"]) == ("bounded", 8000)


@scenario("leak-fields")
def fields(usage, _):
    *holders, strings = warnings(usage)
    assert {each["evidence"]["holder"]: each["evidence"]["path"][-1] for each in holders} == {
        "Leaky.Shop.Instance -> Leaky.Shop.Cache": "10,000 Leaky.Entry",
        "Leaky.Shop.Instance -> Leaky.Shop.Log": "10,000 System.String",
        "Leaky.Host.Scratch": "10,000 Leaky.Entry",
    }
    assert strings["id"] == "memory.duplicate-strings"
    assert 9_999 <= strings["evidence"]["count"] < 10_200


@scenario("leak-shared")
def shared(usage, _):
    assert only_holder(usage, "collection")["holder"] == "Leaky.Audit.ById and Leaky.Audit.History"
    assert usage["holders"][0]["shared"]
    # The first entry is nearer to the list's head than to the dictionary, so it is a small holder of its own.
    assert usage["holders"][0]["objects"] == 2 * 9_999


@scenario("leak-finalizer")
def finalizer(usage, dump):
    assert only_holder(usage, "finalizer-queue")["item_type"] == "Leaky.Handle"
    assert usage["findings"][0]["threads"] == [dump.thread("finalizer")["os_id"]]


@scenario("leak-limit")
def limit(usage, _):
    exhausted = usage["findings"][0]
    assert exhausted["id"] == "memory.exhausted"
    assert exhausted["evidence"]["limit"] == usage["heap"]["limit"] == 64 << 20
    assert exhausted["evidence"]["holder"] == "Leaky.Audit.History"
    assert exhausted["evidence"]["bytes"] > 0.95 * usage["heap"]["live"]


@scenario("leak-native")
def native(usage, _):
    assert only_holder(usage, "native")["chunk_count"] == 1000
    (malloc,) = [region for region in usage["regions"] if region["kind"] == "malloc"]
    # In the main arena, in a thread's arena, and mapped one by one or not, as malloc's threshold stands.
    sizes = {each["size"]: each["count"] for each in malloc["chunk_sizes"]}
    assert (sizes[20_016], sizes[10_016], sizes.get(1_003_520, 0) + sizes.get(1_000_016, 0)) == (1000, 500, 10)


@scenario("leak-pins")
def pins(usage, _):
    small, large = (each["evidence"] for each in warnings(usage) if each["id"] == "memory.fragmented")
    assert (small["pinned_type"], small["path"][-1]) == ("System.Byte[]", "1,500 System.Byte[]")
    assert (large["space"], large["holder"]) == ("large object heap", "Leaky.Host.Registry")


@scenario("leak-assemblies")
def assemblies(usage, _):
    evidence = only_holder(usage, "assemblies")
    assert (evidence["name"], evidence["named"]) == ("Generated", 150)


@scenario("leak-context")
def context(usage, _):
    (finding,) = warnings(usage)
    assert finding["id"] == "memory.context-not-unloaded"
    assert (finding["evidence"]["context"], finding["evidence"]["holder"]) == ("plugin", "Leaky.Host.Registry")
    assert finding["evidence"]["path"][1].startswith("Leaky.Plugin")


@scenario("pooled-buffers")
def pool(usage, _):
    assert "memory.pooled" in [finding["id"] for finding in usage["findings"]]
    assert not warnings(usage)


CASES = [
    (name, *SETUPS[(5 * number + 7 * turn) % len(SETUPS)])
    for number, name in enumerate(CHECKS)
    for turn in range(SETUPS_EACH)
]


@pytest.mark.parametrize(("name", "producer", "server", "version"), CASES)
def test_names_the_holder(name, producer, server, version, every_build, tmp_path):
    make_dumps(Launch.of(version, name, SERVER if server else {}), {producer: tmp_path})
    dump = Dump(tmp_path, producer)
    for rtdump in every_build:
        usage = memory(rtdump, dump.core)
        CHECKS[name](usage, dump)
        assert sum(holder["retained"] for holder in usage["holders"]) <= usage["heap"]["live"]
    dump.core.unlink()


def test_plain_report_explains_a_lack_of_memory(dumps, rtdump):
    core = dumps.get(LATEST[-1], "leak-limit").core
    report = rtdump.report(core)
    assert [finding["id"] for finding in report.errors] == ["memory.exhausted", "crash.unhandled-exception"]
    assert report["signature"] == "memory.exhausted | Leaky.Audit.History"
    assert "hard limit of 64 MiB; the static Leaky.Audit.History retains" in rtdump.run(core).stdout
    answer = ask(rtdump, core, "analyzeoom")
    assert (answer["limit"], len(answer["failures"])) == (64 << 20, 1)


@pytest.mark.parametrize("name", ["idle", "objects", "used-and-freed", "web-service"])
def test_sound_processes_get_no_warning(dumps, name, rtdump):
    usage = memory(rtdump, dumps.get(LATEST[-1], name).core)
    assert usage["heap"]["limit"] is None
    assert not warnings(usage)


def test_totals_are_those_of_dumpheap(dumps, rtdump):
    core = dumps.get(LATEST[-1], "objects").core
    usage, live = memory(rtdump, core), ask(rtdump, core, "dumpheap -stat -live")
    assert (usage["heap"]["live_objects"], usage["heap"]["live"]) == (live["count"], live["size"])
    assert sum(usage["heap"][part] for part in ("live", "dead", "free")) == ask(rtdump, core, "dumpheap -stat")["size"]


def test_work_in_files_gives_the_same(dumps, rtdump, tmp_path):
    core = dumps.get(LATEST[-1], "leak-tokens").core
    assert memory(rtdump, core, "--memory-limit", "1", env={"TMPDIR": str(tmp_path)}) == memory(rtdump, core)
    assert not list(tmp_path.iterdir())
    result = rtdump.run("memory", "--memory-limit", "1", core, env={"TMPDIR": str(tmp_path / "absent")})
    assert (result.returncode, result.stdout) == (2, "")
    assert "no room for" in result.stderr


@pytest.mark.parametrize(
    ("name", "producer", "reason"),
    [
        ("idle", "mini", "the dump does not hold the GC heap"),
        ("object-overrun-plan", "heap", "a GC was moving objects"),
    ],
)
def test_says_what_cannot_be_known(dumps, name, producer, reason, rtdump):
    result = rtdump.run("memory", "--json", dumps.get(LATEST[-1], name, producer).core)
    usage = json.loads(result.stdout)
    assert result.returncode == 2
    assert reason in result.stderr
    assert [finding["id"] for finding in usage["findings"]] == ["memory.incomplete"]
    assert (usage["heap"]["live"], usage["holders"]) == (None, [])


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["memory", "--export", "pprof", "-o", "-"], "--export takes"),
        (["memory", "--export", "folded"], "needs -o"),
        (["memory", "--html", "--json"], "exclude each other"),
        (["memory", "--memory-limit", "0"], "above zero"),
        (["memory", "--html", "-o", "CORE"], "is the dump itself"),
        (["diff"], "name two dumps"),
    ],
)
def test_wrong_usage(dumps, words, cause, rtdump):
    core = dumps.get(LATEST[-1], "idle").core
    result = rtdump.run(*(core if word == "CORE" else word for word in words), core)
    assert result.returncode == 2
    assert cause in result.stderr


def test_diff_names_what_grew_and_not_what_is_large(dumps, every_build, tmp_path):
    older = dumps.get(LATEST[-1], "leak-growth").core
    make_dumps(Launch.of(LATEST[-1], "leak-growth", {"FIXTURE_RECEIPTS": "5000"}), {"heap": tmp_path})
    for rtdump in every_build:
        assert not warnings(memory(rtdump, older))
        growth = json.loads(rtdump.run("diff", "--json", older, tmp_path / "core").stdout)
        assert growth["holders"][0]["path"] == ["Leaky.Audit.Recent", "4,000 Leaky.Receipt"]
        assert not [holder for holder in growth["holders"] if "Catalogue" in holder["name"]]
        assert {"name": "Leaky.Receipt", "count_change": 4000, "change": 4000 * 24} in growth["types"]
        assert growth["threads"] == []
        shrinking = json.loads(rtdump.run("diff", "--json", tmp_path / "core", older).stdout)
        assert shrinking["holders"][-1]["change"] == -growth["holders"][0]["change"]
        assert "Leaky.Audit.Recent -> +4,000 Leaky.Receipt" in rtdump.run("diff", older, tmp_path / "core").stdout


def test_diff_tells_which_threads_moved(every_build, tmp_path):
    with start(Launch.of(LATEST[-1], "one-moves"), tmp_path) as process:
        process.wait_until_ready()
        dump_live(process, "heap", tmp_path / "old")
        (tmp_path / "go").touch()
        while (tmp_path / "go").exists() and process.child.poll() is None:
            time.sleep(0.01)
        dump_live(process, "heap", tmp_path / "new")
    roles = {thread["os_id"]: thread["role"] for thread in Dump(tmp_path, "heap").answers["threads"]}
    for rtdump in every_build:
        threads = json.loads(rtdump.run("diff", "--json", tmp_path / "old", tmp_path / "new").stdout)["threads"]
        moved = {roles[each["os_id"]]: each["moved"] for each in threads if each["os_id"] in roles}
        assert moved == {"stuck": False, "moving": True}
