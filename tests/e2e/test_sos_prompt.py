"""The SOS prompt, in a terminal."""

import pytest

from harness.program import ROOT
from harness.terminal import Terminal

CORE = ROOT / "fixtures" / "dumps" / "chunk-assert" / "core.zst"


@pytest.fixture
def start(rtdump, tmp_path):
    terminal = Terminal(tmp_path, width=120, height=40)
    # libedit never frees its copy of the name of a function that is bound to a key.
    (tmp_path / "leaks").write_text("leak:wcsdup\n")
    settings = f"XDG_STATE_HOME={tmp_path} LSAN_OPTIONS=suppressions=leaks:print_suppressions=0"

    def at_prompt():
        terminal.run(rtdump.path, "sos", CORE, before=f"clear; {settings}")
        terminal.expect("help lists the commands")
        wait_for_prompt(terminal)
        return terminal

    yield at_prompt
    terminal.close()


def wait_for_prompt(terminal, typed=""):
    terminal.until(lambda screen: screen.rstrip().endswith(f"\n> {typed}".rstrip()), f"the prompt with '{typed}'")


def enter(terminal, line, answer):
    terminal.type(line)
    terminal.press("Enter")
    terminal.expect(answer)
    wait_for_prompt(terminal)


def test_commands_errors_pipes_and_help(start):
    terminal = start()
    enter(terminal, "!ClrThreads", "ThreadCount:")
    enter(terminal, "dumpmt 10", "10 is not a MethodTable")
    enter(terminal, "threadstate 200 | tr a-z A-Z", "BACKGROUND")
    enter(terminal, "help pe", "printexception [-nested]")
    terminal.press("C-d")
    assert terminal.status() == 0


def test_completion(start):
    terminal = start()
    terminal.type("CLRT")
    terminal.press("Tab")
    wait_for_prompt(terminal, "clrthreads")
    terminal.press("Tab")
    wait_for_prompt(terminal, "clrthreads -live")
    terminal.press("C-u")
    terminal.type("dumpm")
    terminal.press("Tab")
    terminal.expect("dumpmd  dumpmodule  dumpmt")
    wait_for_prompt(terminal, "dumpm")


def test_history_outlives_the_session(start):
    terminal = start()
    enter(terminal, "threadstate 800", "Dead")
    terminal.run("exit")
    assert terminal.status() == 0
    start().press("Up", "Up")
    wait_for_prompt(terminal, "threadstate 800")


def test_ctrl_c_stops_the_command_and_keeps_the_prompt(start):
    terminal = start()
    terminal.run("dq", "-c", 250_000_000, 0)
    terminal.expect("????????????????")
    terminal.press("C-c")
    terminal.expect("dq: stopped")
    wait_for_prompt(terminal)
    terminal.type("half a line")
    wait_for_prompt(terminal, "half a line")
    terminal.press("C-c")
    wait_for_prompt(terminal)
    enter(terminal, "threadstate 800", "Dead")
