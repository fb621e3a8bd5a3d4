"""The thread browser in tmux, on real dumps. What the screens must show comes from the dumped process itself."""

import re
import shutil

import pytest

from harness.program import ROOT

VERSION = "10.0.12"
RED_BACKGROUND, GREEN_BACKGROUND = "\x1b[41m", "\x1b[42m"


def evidence(dump, finding_id):
    return next(finding for finding in dump.answers["findings"] if finding["id"] == finding_id)["evidence"]


def listed_ids(screen):
    rows = screen.split("PLACE")[1].split("thread ")[0]
    return [int(number) for number in re.findall(r"^[> ] +(\d+) ", rows, re.MULTILINE)]


@pytest.mark.parametrize(("version", "producer"), [(VERSION, "heap"), ("8.0.34", "kernel")])
def test_enter_alone_leads_from_the_assert_to_the_corrupted_word(rtdump, dumps, terminal, version, producer):
    dump = dumps.get(version, "chunk-assert", producer)
    truth = evidence(dump, "chunk.bad-method-table")
    terminal.browse(rtdump, dump.core, "--search", ROOT / "fixtures" / "app")
    terminal.expect("chunk.bad-method-table", "crash.assert: HasPerInstInfo()", "Ledger.Invoice.Post(System.Action)")
    terminal.expect_selected("worker-", "assert")
    for role in ("worker-1", "worker-2"):
        terminal.expect_line(rf"{dump.thread(role)['os_id']} +{dump.thread(role)['managed_id']} {role} .* assert")

    terminal.press("Enter")
    terminal.expect_selected("Ledger.Invoice.Post(System.Action)", "CORRUPTED chunk")
    terminal.press("Enter")
    terminal.expect_line(r"=> +\d+ +send\(\);")
    terminal.expect_line(r"rbp +0x[0-9a-f]{16}  stack of thread")
    terminal.press("Enter")
    terminal.expect_selected("chunk", truth["address"], "CORRUPTED")
    terminal.press("Enter")
    terminal.expect_selected("m_methodTable", truth["found"], f"CORRUPTED, expected {truth['expected']}")
    styled = terminal.screen(styled=True)
    assert RED_BACKGROUND + truth["found"] in styled and GREEN_BACKGROUND + truth["expected"] in styled

    terminal.press("j", "j", "Enter")
    terminal.expect(f"MethodTable {truth['expected']}  {truth['type']}", "m_pParentMethodTable")
    terminal.press("Escape")
    terminal.expect_selected("expected", truth["expected"])
    terminal.press("k", "Up", "v")
    terminal.expect_selected(truth["address"], f"{int(truth['found'], 16):016x}", f"expected {truth['expected']}")
    terminal.press(*["BSpace"] * 5)
    terminal.expect("OS ID")
    terminal.press("q")
    assert terminal.status() == 1


def test_the_deadlock_leads_to_the_lost_holder_of_the_thread_store_lock(rtdump, dumps, terminal):
    dump = dumps.get(VERSION, "deadlock-profiler")
    collector = dump.thread("collector")
    terminal.browse(rtdump, dump.core)
    terminal.expect("deadlock.thread-store", "Fixtures.Hangs.LoseThreadStoreLock()")
    terminal.expect_selected(collector["os_id"], "deadlock suspender holds")
    terminal.press("x")
    terminal.expect_selected("m_HoldingThread", "0x0", f"CORRUPTED, expected {collector['address']}")


def test_the_precode_assert_leads_to_the_target_that_was_reset(rtdump, dumps, terminal):
    dump = dumps.get(VERSION, "precode-reset-assert")
    truth = evidence(dump, "precode.reset")
    terminal.browse(rtdump, dump.core)
    terminal.expect("!IsPointingToPrestub()")
    terminal.expect_selected(dump.thread("crasher")["os_id"], "crashed assert")
    terminal.press("x")
    terminal.expect(f"FixupPrecode {truth['address']}  {truth['method']}", "leads to the prestub")
    terminal.expect_selected("Target", f"expected {truth['code']}")
    terminal.press("G", "Enter")
    terminal.expect_selected("precode", truth["address"], "SUSPECT")
    terminal.press("t", "f")
    terminal.expect("threads > findings", "precode.reset")
    terminal.press("/", *"precode.reset", "Enter", "Enter", "Enter")
    terminal.expect("findings > precode.reset > precode")


def test_an_orphan_is_marked_and_selected(rtdump, dumps, terminal):
    dump = dumps.get(VERSION, "orphan")
    terminal.browse(rtdump, dump.core)
    terminal.expect_line(rf"^> +{dump.thread('orphan')['os_id']} +\d+ orphan +pre +orphan ")
    terminal.expect("not in the thread store")


def test_o_follows_a_chain_of_locks(rtdump, dumps, terminal):
    dump = dumps.get(VERSION, "lock-chain")
    terminal.browse(rtdump, dump.core)
    terminal.press("/", *str(dump.thread("first")["os_id"]), "Enter")
    terminal.expect_selected("first", "waits")
    terminal.press("o")
    terminal.expect_selected(dump.thread("middle")["os_id"], "holds waits")
    terminal.press("o")
    terminal.expect_selected(dump.thread("last")["os_id"], "holds")
    terminal.press("o")
    terminal.expect("not known to wait")
    terminal.press("q")
    assert terminal.status() == 0


def test_the_filter_takes_names_ids_and_frames(rtdump, dumps, terminal):
    dump = dumps.get(VERSION, "stacks")
    terminal.browse(rtdump, dump.core)
    for role, text in [
        ("größe-線", "größe"),
        ("iterator", str(dump.thread("iterator")["os_id"])),
        ("recursion", dump.thread("recursion")["frames"][0]["method"].upper()),
    ]:
        terminal.type("/" + text)
        terminal.press("Enter")
        terminal.expect_selected(dump.thread(role)["os_id"], role)
        terminal.expect(f"/{text} 1/", f'thread {dump.thread(role)["os_id"]} "{role}"', "q quit")
    terminal.type("/no such thing")
    terminal.expect("no thread matches", "0 of ")
    terminal.press("Escape")
    terminal.expect_selected("recursion")
    terminal.expect("q quit")
    terminal.press("Escape")
    terminal.expect_line(r"PLACE +\d+/\d\d$")
    terminal.expect_selected("recursion")


def test_moving_grouping_sorting_and_hiding(rtdump, dumps, terminal):
    dump = dumps.get(VERSION, "deadlock-profiler")
    markers = [dump.thread(role)["os_id"] for role in ("marker-1", "marker-2")]
    terminal.resize(160, 50)
    terminal.browse(rtdump, dump.core)
    terminal.press("j")
    terminal.expect(f'thread {markers[0]} "marker-1"', "fixture_park")
    terminal.press("Down")
    terminal.expect(f'thread {markers[1]} "marker-2"', "libfixture.so")
    terminal.press("m")
    terminal.expect("StartMarker", "native frames are hidden", absent="libfixture.so")
    terminal.press("e")
    terminal.expect_line(rf"^> +2 +{markers[0]} ")
    terminal.press("Enter")
    terminal.expect("2 threads with the same stack", '"marker-1"', '"marker-2"')
    terminal.press("t", "e", "s")
    ids = listed_ids(terminal.expect("sorted by id"))
    assert ids == sorted(thread["os_id"] for thread in rtdump.report(dump.core)["threads"])
    terminal.press("s", "s")
    assert listed_ids(terminal.expect("sorted by name"))[:2] == markers
    terminal.press("?")
    terminal.expect("group threads with equal stacks", "write this view")


def test_an_exception_leads_to_its_object_and_fields(rtdump, dumps, terminal):
    dump = dumps.get(VERSION, "unhandled-main")
    exception = dump.thread("crasher")["exception"]
    terminal.browse(rtdump, dump.core)
    terminal.press("Tab")
    terminal.expect_selected(f"throws {exception['type']}: {exception['message']}")
    terminal.press("Enter")
    terminal.expect(exception["inner"]["message"], r"not a number: \x1b[31m12,5", exception["frames"][0]["name"])
    terminal.press("Enter")
    terminal.expect_selected("_message", f'"{exception["message"]}"')
    terminal.press("Tab", "Enter")
    terminal.expect(exception["inner"]["type"] + " 0x", f'"{exception["inner"]["message"]}"', "object > object")


def test_sos_commands_run_on_the_selected_thread(rtdump, dumps, terminal):
    dump = dumps.get(VERSION, "deadlock-profiler")
    marker = dump.thread("marker-1")
    terminal.browse(rtdump, dump.core)
    terminal.press("j", ":", *"clrsta", "Tab", "Enter")
    terminal.expect("threads > :clrstack", f"0x{marker['os_id']:x}", marker["frames"][0]["name"][:30])
    terminal.press(":", *"nonsense", "Enter")
    terminal.expect_line(r"nonsense.*\n\Z")
    terminal.press(":", *"clrthreads", "Enter", "/", *marker["address"][2:], "Enter", "Enter")
    terminal.expect_selected(marker["address"], f"Thread of managed thread {marker['managed_id']}")
    terminal.press("Enter")
    terminal.expect_line(rf"m_OSThreadId +0x{marker['os_id']:x} +{marker['os_id']}")


def test_a_command_can_be_piped_and_a_stuck_pipe_cancelled(rtdump, dumps, terminal):
    terminal.browse(rtdump, dumps.get(VERSION, "deadlock-profiler").core)
    terminal.type(":clrstack -all | grep -c StartMarker")
    terminal.press("Enter")
    terminal.expect_line("^> 2$")
    terminal.type(":clrstack | sleep 600")
    terminal.press("Enter")
    terminal.expect("Esc cancels")
    terminal.press("C-c")
    terminal.expect("cancelled")
    terminal.press("q")
    assert terminal.status() == 1


def test_a_long_command_shows_progress_and_can_be_cancelled(rtdump, dumps, terminal):
    """Listing millions of objects takes long on any machine, and Esc is typed ahead."""
    terminal.browse(rtdump, dumps.get(VERSION, "large-heap").core)
    output = terminal.record()
    terminal.press(":", *"dumpheap", "Enter", "Escape")
    terminal.until(lambda _: b"Esc cancels" in output.read_bytes(), "progress")
    terminal.expect("threads > :dumpheap", "cancelled")
    terminal.press("G")
    terminal.expect_selected("cancelled")
    terminal.press(":", *"help", "Enter")
    terminal.expect("threads > :dumpheap > :help", "q quit")


def test_w_saves_whole_lines_and_overwrites_nothing(rtdump, dumps, terminal):
    dump = dumps.get(VERSION, "chunk-assert")
    truth = evidence(dump, "chunk.bad-method-table")
    (terminal.folder / "rtdump-1.txt").write_text("mine")
    terminal.browse(rtdump, dump.core)
    terminal.press("w")
    terminal.expect("saved this view as rtdump-2.txt")
    terminal.press("x", "w")
    terminal.expect("saved this view as rtdump-3.txt")
    mine, threads, chunk = ((terminal.folder / f"rtdump-{number}.txt").read_text() for number in (1, 2, 3))
    assert mine == "mine"
    assert "the MethodDescChunk of Ledger.Invoice has a corrupted MethodTable pointer" in threads
    assert all(frame["name"] in threads for frame in dump.thread("worker-1")["frames"])
    assert f"{truth['found']}  CORRUPTED, expected {truth['expected']}" in chunk
    assert "\x1b" not in threads + chunk


@pytest.mark.parametrize("kept", [0.02, 0.6])
def test_every_key_survives_a_cut_dump(rtdump, dumps, terminal, kept):
    core = shutil.copy(dumps.get(VERSION, "chunk-assert").core, terminal.folder / "cut")
    with core.open("r+b") as file:
        file.truncate(int(core.stat().st_size * kept))
    terminal.browse(rtdump, core)
    for way_in in ("Enter", "x", "f", "v", "BTab"):
        terminal.press("t", way_in, *["Enter", "Tab", "j", "Enter", "G", "v", "NPage", "BSpace", "o", "m", "l"] * 4)
    terminal.press("t", *"sesssss", "a", *"ffffffffffffffff", "Enter", "NPage")
    terminal.expect_selected("0xfffffffffffffff8")
    terminal.press("q")
    assert terminal.status() in (0, 1)


def test_commands_use_the_analysis_that_the_browser_ran(rtdump, dumps, terminal, tmp_path):
    dump = dumps.get(VERSION, "chunk-assert")
    log = shutil.copy(dump.log, tmp_path / "copy.log")
    terminal.browse(rtdump, "--log", log, dump.core)
    terminal.expect("OS ID")
    log.unlink()
    terminal.type(":analyze")
    terminal.press("Enter")
    terminal.expect("createdump with heap", "chunk.bad-method-table", absent="OS ID")
