"""Hangs of every kind, on real dumps of the scenarios in fixtures/hangs."""

import re
import shutil
import struct

import pytest

from dumpmaker.cache import LATEST
from harness import hung
from harness.damage import Patient
from harness.heap import ask, peer_answers, rows, text
from harness.hung import place
from harness.program import summary

VERSION = "10.0.12"
PATTERN = r"^(\w+\s?)*;$"
# What the SIGABRT that takes a kernel core adds, and what says nothing about the hang.
BESIDE_THE_POINT = {"hang.timeout", "crash.signal", "gc.in-progress", "precode.reset", "dump.unverified-file"}

CYCLE = ["deadlock.cycle"]
# Each scenario's findings, and what its report must say in its first 30 lines.
ANSWERS = {
    "Cycles.LockAndTask": (CYCLE, ["Cycles.gate", "Cycles.Refresh", "(pool-worker) runs"]),
    "Cycles.LockAndWaitAll": (CYCLE, ["Cycles.gate", "all of 2 pending tasks"]),
    "Cycles.LockAndAsync": (CYCLE, ["Cycles.gate", "Cycles.Outer", "Cycles.Inner"]),
    "Cycles.LockAndParallel": (CYCLE, ["Cycles.gate", "Cycles.LockAndParallel"]),
    "Cycles.Mutexes": (CYCLE, ["Cycles.first (System.Threading.Mutex", "Cycles.second", '"left"', '"right"']),
    "Cycles.MutexAndMonitor": (CYCLE, ["Cycles.first", "Cycles.gate"]),
    "Cycles.MutexInWaitAll": (CYCLE, ["System.Threading.Mutex", "Cycles.gate"]),
    "Cycles.WriterAndMonitor": (CYCLE, ["Cycles+Table.rows", "Cycles.gate"]),
    "Cycles.ReaderAndUpgrade": (CYCLE, ["Cycles+Table.rows", "Cycles+Table.Upgrade"]),
    "Cycles.ReaderBehindWriter": (CYCLE, ["Cycles+Table.rows", '"reader" to end']),
    "Cycles.JoinOfItself": (["deadlock.monitor"], ["waits for its own end", '"loop" to end']),
    "Cycles.Semaphores": (CYCLE, ["Cycles.a", "Cycles.b", "count 0"]),
    "Cycles.SemaphoreAndMonitor": (["hang.cycle"], ["Cycles.loose", "Cycles.gate", "inferred"]),
    "Cycles.SemaphoreEnteredTwice": (CYCLE, ["Cycles+Cache.entries", "Cycles+Cache.Update", "Cycles+Cache.Get"]),
    "Cycles.AsyncLockEnteredTwice": (CYCLE, ["Cycles+AsyncLock.semaphore", "Cycles.Save", "Cycles.Audit"]),
    "Cycles.Context": (CYCLE, ["Cycles.Click", "Cycles.Load", "its turn in Cycles+Pump"]),
    "Cycles.ContextAfterYield": (CYCLE, ["Cycles.Yield", "its turn in Cycles+Pump"]),
    "Cycles.ExclusiveScheduler": (CYCLE, ["Cycles.Yield", "ConcurrentExclusiveTaskScheduler"]),
    "Cycles.Finalizers": ([*CYCLE, "hang.finalizer"], ["the pending finalizers", "Cycles+Locking.Finalize"]),
    "Cycles.ConstructorAndTask": (
        ["deadlock.static-constructor", "static-constructor.blocked"],
        ["the static constructor of Cycles+Settings", "Cycles+Settings.Read"],
    ),
    "Cycles.MallocInHandler": (["deadlock.native-lock"], ["a signal handler", "malloc"]),
    "Cycles.CallocInHandler": (["deadlock.native-lock"], ["a signal handler", "malloc"]),
    "Cycles.MutexInHandler": (["deadlock.native-lock"], ["a signal handler", "the mutex at"]),
    "Starved.ByResult": (["hang.thread-pool"], ["200 work items", "Starved.Get", "sync over async"]),
    "Starved.ByEvent": (["hang.thread-pool"], ["200 work items", "Starved.Handle", "Starved.started"]),
    "Starved.BySleep": (["hang.thread-pool"], ["200 work items", "sleep in Starved.Retry"]),
    "Finalizers.OnLock": (["hang.finalizer"], ["Finalizers.pool", "(main) holds", "Finalizers+Blob"]),
    "Finalizers.OnTask": (["hang.finalizer"], ["a bare task", "Finalizers+Blob"]),
    "Finalizers.OnPipe": (["hang.finalizer"], ["for a read", "Finalizers+Blob"]),
    "Convoys.Pipe": (["hang.lock-convoy"], ["12 threads wait for Convoys.cache", '"refresher"', "Convoys.Refresh"]),
    "Convoys.Socket": (["hang.lock-convoy"], ["12 threads wait for Convoys+Catalog.items", "NetworkStream"]),
    "Convoys.Lazy": (["hang.lock-convoy"], ["12 threads wait for Convoys.token", "a bare task"]),
    "Convoys.LeakedSemaphore": (["hang.lock-convoy"], ["Convoys.slot", "no method holds", "Convoys.Use"]),
    "Convoys.HeldAcrossAwait": (["hang.lock-convoy"], ["Convoys.table", "went back to the pool"]),
    "Exits.Foreground": (["hang.shutdown"], ["Main has returned", '"pump"', "Exits.Pump"]),
    "Exits.Consumer": (["hang.shutdown"], ['"pump"', "an item of Exits.jobs"]),
    "Exits.Handler": (["hang.shutdown"], ["ProcessExit", "Exits.Flush"]),
    "Exits.HandlerInExit": (["hang.shutdown"], ["ProcessExit", "Exits.Flush"]),
    "Children.InheritedPipe": (["hang.child-process"], ["Children.InheritedPipe", "/bin/sh", "with status 0"]),
    "Children.InheritedPipeAsync": (["hang.child-process"], ["Children.Build", "/bin/sh", "with status 3"]),
    "Children.FullErrorPipe": (["hang.child-process"], ["/bin/sh", "nothing reads its other redirected stream"]),
    "Children.FullPipe": (["hang.child-process"], ["/bin/sh", "nothing reads its redirected output"]),
    "Spins.CompiledRegex": ([], ["runs in Spins.", PATTERN]),
    "Spins.InterpretedRegex": ([], ["runs in Spins.", PATTERN]),
    "Spins.StaticRegex": ([], ["runs in Spins.", PATTERN]),
    "Spins.Loop": ([], ["runs in Spins.Spin"]),
    "Spins.Polling": ([], [" in Spins.Poll"]),
    "Collections.LastThread": (["hang.gc"], ["a GC cannot advance", "park_here"]),
    "Collections.FirstThread": (["hang.gc"], ["a GC cannot advance", "park_here"]),
    "Collections.Allocating": (["hang.gc"], ["a GC cannot advance", "park_here"]),
    "Awaits.Semaphore": (
        ["hang.lock-convoy"],
        [f"50 x Awaits+Store.Save {place('save')}", "Awaits+Store.gate", f"Awaits+Store.Flush {place('flush')}"],
    ),
    "Awaits.Channels": (
        [],
        [f"Awaits.Pump {place('pump')}", "an item of Awaits.jobs", place("publish"), "room in Awaits.results"],
    ),
    "Awaits.Reply": ([], [f"Awaits.Upload {place('upload')} < Awaits.Loop {place('loop')}", "Awaits.reply"]),
    "Awaits.Ring": (CYCLE, ["Awaits.Ping", "Awaits.Pong"]),
    "Faults.Consumer": (["task.unobserved"], ["System.FormatException", f"Faults.Consume {place('consume')}"]),
    "Faults.Delegate": (["task.unobserved"], ["no such table", f"Faults.Import {place('import')}"]),
    "Faults.BesideOneThatWaits": (["task.unobserved"], ["System.FormatException", "Faults.Consume"]),
    "Web.InFlight": ([], ["GET /orders/0", "GET /orders/4", "Web.GetOrder", "POST /report"]),
    "Web.InFlightOnHttp2": ([], ["GET /orders/0", "GET /orders/4", " s old", "POST /report"]),
    "Web.Forwarded": ([], ["GET /front/3", "the response to GET http://127.0.0.1:", "POST /report"]),
}


def first_screen(rtdump, core):
    return "\n".join(rtdump.run(core).stdout.splitlines()[:30])


def check_answer(rtdump, dump, scenario, producer):
    ids, phrases = ANSWERS[scenario]
    report, screen = rtdump.report(dump.core), first_screen(rtdump, dump.core)
    found = [finding["id"] for finding in report["findings"] if finding["id"] not in BESIDE_THE_POINT]
    assert found == ids, screen
    assert not [phrase for phrase in phrases if phrase not in screen], screen
    assert "hunter2" not in screen + str(report)
    assert not ids or "no crash" not in screen
    if producer != "heap" and not (ids and ids[0].startswith("deadlock.")):
        assert report["signature"].startswith("hang.timeout | ")
    elif ids in ([], ["task.unobserved"]):
        assert report["signature"] == "no-finding"
    else:
        assert ids[0] in report["signature"]


@pytest.mark.parametrize("scenario, version, producer", hung.spread(ANSWERS))
def test_hang_gets_its_answer(scenario, version, producer, every_build, tmp_path):
    # The runtime cannot start createdump while malloc is locked.
    producer = "kernel" if producer == "abort" and "allocInHandler" in scenario else producer
    dump = hung.make(tmp_path / "dump", version, scenario, producer)
    for rtdump in every_build:
        check_answer(rtdump, dump, scenario, producer)
    shutil.rmtree(dump.folder)


@pytest.mark.parametrize(
    "version, style, scenario",
    [
        ("11.0.0", "runtime-async", "Awaits.Reply"),
        ("11.0.0", "runtime-async", "Awaits.Semaphore"),
        ("11.0.0", "runtime-async", "Cycles.Context"),
        ("8.0.34", "debug", "Awaits.Semaphore"),
        ("8.0.34", "debug", "Cycles.LockAndAsync"),
    ],
)
def test_other_forms_of_async_method(dumps, version, style, scenario, rtdump):
    check_answer(rtdump, hung.shared(dumps, version, scenario, style=style), scenario, "heap")


def waits_of_threads(cycle):
    """A thread waits for a context through an async method, which is a step of its own."""
    kinds = {}
    for step in cycle:
        kinds[step["waiter"] or list(kinds)[-1]] = step["kind"]
    return frozenset(kinds.items())


def check_pairs(rtdump, dump):
    """Gives how many there are."""
    expected = {
        frozenset({(*dump.ids(left), left_wants), (*dump.ids(right), right_wants)})
        for left, left_wants, right, right_wants in re.findall(r"^pair (\S+) (\S+) (\S+) (\S+)$", dump.console, re.M)
    }
    findings = rtdump.report(dump.core)["findings"]
    cycles = [finding["evidence"]["cycle"] for finding in findings if "cycle" in finding["evidence"]]
    assert set(map(waits_of_threads, cycles)) == expected
    return len(expected)


@pytest.mark.parametrize("scenario, version, producer", hung.spread(["Pairs.All"] * len(LATEST)))
def test_cycle_through_every_pair_of_kinds(dumps, scenario, version, producer, rtdump):
    assert check_pairs(rtdump, hung.shared(dumps, version, scenario, producer)) >= 168


@pytest.mark.parametrize("kind, version, producer", hung.spread(range(19)))
def test_cycle_through_the_finalizer_and_each_kind(kind, version, producer, every_build, tmp_path):
    dump = hung.make(tmp_path / "dump", version, "Pairs.WithFinalizer", producer, KIND=str(kind))
    for rtdump in every_build:
        assert check_pairs(rtdump, dump) == 1
    shutil.rmtree(dump.folder)


def test_threads_have_roles_states_and_waits(dumps, rtdump):
    dump = hung.shared(dumps, VERSION, "Convoys.Pipe")
    report = rtdump.report(dump.core)
    [holder], waiters = dump.ids("refresher"), dump.ids("request")
    for name, role, state in [("main", "main", "waiting"), (".NET Finalizer", "finalizer", "idle")]:
        thread = report.thread(*dump.ids(name))
        assert (thread["role"], thread["state"]) == (role, state)
    assert report.thread(holder)["waits_for"]["kind"] == "io"
    waits = [report.thread(waiter)["waits_for"] for waiter in waiters]
    assert {(wait["kind"], wait["name"], wait["owner"]) for wait in waits} == {("monitor", "Convoys.cache", holder)}
    evidence = report.finding("hang.lock-convoy")["evidence"]
    assert (sorted(evidence["waiters"]), evidence["owner"], evidence["lock"]) == (waiters, holder, "Convoys.cache")
    listed = {thread["os_id"]: thread["owner"] for thread in ask(rtdump, dump.core, "waits")["threads"]}
    assert {listed[waiter] for waiter in waiters} == {holder}


def test_threads_of_the_server_gc_have_their_role(dumps, rtdump):
    dump = hung.shared(dumps, VERSION, "Collections.LastThread")
    report = rtdump.report(dump.core)
    assert {report.thread(tid)["role"] for tid in dump.ids(".NET Server GC")} == {"gc"}
    assert report.finding("hang.gc")["threads"] == [int(re.search(r"parked (\d+)", dump.console)[1])]


def test_blocked_thread_continues_into_its_async_stack(dumps, rtdump):
    dump = hung.shared(dumps, "11.0.0", "Awaits.Reply", style="runtime-async")
    report = rtdump.report(dump.core)
    stack = report["async"][report.thread(*dump.ids("main"))["waits_for"]["async"]]
    assert [frame["name"] for frame in stack["frames"]] == ["Awaits.Upload", "Awaits.Loop"]
    assert (stack["count"], stack["awaits"]["kind"], stack["awaits"]["name"]) == (1, "task", "Awaits.reply")
    assert re.search(r"at Awaits.Upload \[\S+ @ \d+\]\n +at Awaits.Loop ", text(rtdump, dump.core, "dumpasync"))


def test_timeouts_of_different_tests_stay_apart(dumps, rtdump, tmp_path):
    signatures = []
    for scenario in ("Convoys.Pipe", "Awaits.Reply"):
        blamed = tmp_path / f"{scenario}_123_20260101T000000_hangdump.dmp"
        blamed.symlink_to(hung.shared(dumps, VERSION, scenario).core)
        signatures.append(rtdump.report(blamed)["signature"])
    assert all(signature.startswith("hang.timeout | ") for signature in signatures)
    assert "Convoys.Refresh" in signatures[0] and "Awaits.Upload" in signatures[1]


def test_requests_in_flight(dumps, rtdump):
    dump = hung.shared(dumps, VERSION, "Web.Forwarded")
    report = rtdump.report(dump.core)
    requests = {(request["method"], request["path"]): request for request in report["requests"]}
    gets = {("GET", f"/{path}/{number}") for path in ("front", "orders") for number in range(5)}
    assert set(requests) == {*gets, ("POST", "/report")}
    assert all(0 <= request["age_ms"] < 600_000 for request in requests.values())
    assert report.thread(requests["POST", "/report"]["thread"])["waits_for"]["name"] == "Web.never"
    assert report["async"][requests["GET", "/front/2"]["async"]]["awaits"]["kind"] == "http"


def test_http_commands_agree_with_dotnet_dump(dumps, rtdump):
    core = dumps.at_rest(VERSION, "Web.Forwarded", hung.shared).core
    patterns = {
        "dumprequests": r"^([0-9a-f]{12}) (\w+) +(\w+) +([^?\s]+)",
        "dumphttp": r"^ +([0-9a-f]{12}) +([0-9a-f]{12}) (\w+) +(\d*) ([^?\s]+)",
        "dumphttp --pending --uri front": r"^ +([0-9a-f]{12}) ",
    }
    theirs = peer_answers(core, tuple(patterns))
    for command, pattern in patterns.items():
        ours = text(rtdump, core, command)
        assert rows(pattern, ours) == rows(pattern, theirs[command]) and "hunter2" not in ours


def test_task_commands_agree_with_dotnet_dump(dumps, rtdump):
    core = dumps.at_rest(VERSION, "Starved.ByResult", hung.shared).core
    queued = ask(rtdump, core, "threadpoolqueue")
    assert queued["summary"] == [{"count": 200, "work": "Task | Starved.Flood.lambda"}]
    waiting = ask(rtdump, core, "waits")["async"][0]["task"]
    assert text(rtdump, core, f"taskstate {waiting}") == "WaitingForActivation\n"
    states = [f"taskstate {queued['global'][0]['address']}"]
    states += [f"taskstate -v {1 << bit}" for bit in (16, 17, 21, 22, 23, 24, 25)]
    theirs = peer_answers(core, ("threadpoolqueue", *states))
    item = r"^0x([0-9A-F]{16}) "
    assert rows(item, text(rtdump, core, "threadpoolqueue")) == rows(item, theirs["threadpoolqueue"])
    for command in states:
        assert text(rtdump, core, command).split() == theirs[command].split()[-1:]


def test_long_and_cyclic_chains_say_so(dumps, rtdump):
    [stack] = rtdump.report(hung.shared(dumps, VERSION, "Awaits.LongChain").core)["async"]
    assert "more frames" in stack["problem"] and stack["frames"][0]["name"] == "Awaits.Link"
    [stack] = rtdump.report(hung.shared(dumps, VERSION, "Awaits.Ring").core)["async"]
    assert "cycle" in stack["problem"] and len(stack["frames"]) == 2


@pytest.mark.parametrize("damage", ["loop", "wild"])
def test_planted_damage_in_a_chain_of_continuations_gives_its_start(dumps, damage, rtdump, tmp_path):
    core = hung.shared(dumps, "11.0.0", "Awaits.Reply", style="runtime-async").core
    patient = Patient(core, tmp_path)

    def field(address, name):
        return int(re.search(rf" ([0-9a-f]{{16}}) {name}\b", text(rtdump, core, f"dumpobj {address}"))[1], 16)

    upload = field(hex(field(rtdump.report(core)["async"][0]["task"], "m_stateObject")), "Next")
    with patient.patched((patient.offset_of(upload + 8), struct.pack("<Q", upload if damage == "loop" else 0x1238))):
        [stack] = rtdump.report(patient.path)["async"]
    assert [frame["name"] for frame in stack["frames"]] == ["Awaits.Upload"] and "damaged" in stack["problem"]


def test_planted_cut_in_the_heap_makes_the_answer_partial(dumps, rtdump, tmp_path):
    core = hung.shared(dumps, VERSION, "Awaits.Reply").core
    patient = Patient(core, tmp_path)
    task = int(rtdump.report(core)["async"][0]["task"], 16)
    with patient.patched((patient.offset_of(task), b"AAAAAAAA")):
        report = rtdump.report(patient.path)
    [check] = [check for check in report["checks"] if check["id"] == "hangs"]
    assert check["status"] == "partial" and "part of the heap" in check["reason"]
    assert "Awaits.Loop" in [frame["name"] for stack in report["async"] for frame in stack["frames"]]


@pytest.mark.parametrize("version", ["8.0.34", "11.0.0"])
def test_mini_dump_says_which_waits_it_cannot_see(dumps, version, rtdump):
    report = rtdump.report(hung.shared(dumps, version, "Cycles.LockAndTask", "mini").core)
    [check] = [check for check in report["checks"] if check["id"] == "hangs"]
    assert check["status"] == "partial" and "task" in check["reason"] and "async methods" in check["reason"]
    assert report["signature"] == "no-finding", summary(report["findings"])


def test_browser_shows_what_each_row_waits_for_and_follows_it(dumps, rtdump, terminal):
    dump = hung.shared(dumps, VERSION, "Convoys.Pipe")
    terminal.browse(rtdump, dump.core)
    terminal.expect_line(r"request .*-> Conv")
    terminal.expect_selected("refresher")
    terminal.press("j", "o")
    terminal.expect(f"thread {dump.ids('refresher')[0]} holds the lock")
    terminal.press("q")
    terminal.status()


def test_browser_goes_from_a_thread_to_the_async_stack_that_it_awaits(dumps, rtdump, terminal):
    terminal.browse(rtdump, hung.shared(dumps, VERSION, "Awaits.Reply").core)
    terminal.expect_selected("main")
    terminal.press("o")
    terminal.expect("1 async stack of this shape", f"Awaits.Upload {place('upload')}", "Awaits.reply")
    terminal.press("Escape", "A")
    terminal.expect_selected("Awaits.Upload")
