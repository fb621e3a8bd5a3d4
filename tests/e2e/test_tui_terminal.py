"""How the thread browser treats its terminal: sizes, locales, colour, signals and hostile text."""

import os
import re
import signal

import pytest

from harness.terminal import PROMPT

VERSION = "10.0.12"


@pytest.fixture
def core(dumps):
    return dumps.get(VERSION, "chunk-assert").core


def is_restored(terminal):
    """bash sets the modes at each prompt, so they are read by a command that follows the browser in a script."""
    modes = [(terminal.folder / name).read_text() for name in ("before", "after")]
    return modes[0] == modes[1] and terminal.ask("alternate_on") == "0" and terminal.ask("cursor_flag") == "1"


@pytest.mark.parametrize(("ending", "status"), [("q", 1), ("C-c", 130), (signal.SIGTERM, 143)])
def test_the_terminal_is_restored(rtdump, core, terminal, ending, status):
    script = """trap : INT; stty -g >before; sh -c 'echo $$ >pid; exec "$@"' - "$@"; s=$?; stty -g >after; exit $s"""
    terminal.run("sh", "-c", script, "-", rtdump.path, "tui", core)
    terminal.expect("q quit")
    assert (terminal.ask("alternate_on"), terminal.ask("cursor_flag")) == ("1", "0")
    if isinstance(ending, str):
        terminal.press(ending)
    else:
        os.kill(int((terminal.folder / "pid").read_text()), ending)
    assert terminal.status() == status
    assert is_restored(terminal)


def test_ctrl_z_gives_the_terminal_back_and_fg_resumes(rtdump, core, terminal):
    terminal.browse(rtdump, core)
    terminal.press("C-z")
    terminal.expect("Stopped", PROMPT)
    assert (terminal.ask("alternate_on"), terminal.ask("cursor_flag")) == ("0", "1")
    terminal.resize(100, 30)
    terminal.run("fg")
    terminal.expect("OS ID", "q quit")
    terminal.press("x")
    assert len(terminal.expect("m_methodTable", "Esc back").rstrip().splitlines()) == 30


def test_ctrl_c_in_a_prompt_ends_only_the_prompt(rtdump, core, terminal):
    terminal.browse(rtdump, core)
    terminal.type(":half a command")
    terminal.expect(":half a command")
    terminal.press("C-c")
    terminal.expect("OS ID", "q quit")


def test_any_size_works(rtdump, core, terminal):
    terminal.browse(rtdump, core)
    terminal.resize(160, 50)
    terminal.expect("has a corrupted MethodTable pointer", "preemptive", "StartCallback", "w save")
    terminal.resize(40, 12)
    terminal.expect("error chunk.bad-method-table", "OS ID", "q quit", absent="preemptive")
    terminal.expect_selected("worke")
    for width, height in [(20, 5), (3, 3), (1, 1)]:
        terminal.resize(width, height)
        terminal.press("j", "Tab", "Enter", "x", "v", "l", "?", "NPage", "/", "a", "Enter", "t", "g")
    terminal.resize(80, 24)
    terminal.expect("OS ID", "crash.assert", "q quit")
    terminal.press("q")
    assert terminal.status() == 1


def test_wide_characters_keep_the_columns(rtdump, dumps, terminal):
    terminal.browse(rtdump, dumps.get(VERSION, "stacks").core)
    terminal.type("/線")
    lines = terminal.expect("/線", "1 of ").splitlines()
    heading = next(index for index, line in enumerate(lines) if "OS ID" in line)
    assert "größe-線" in lines[heading + 1]
    assert lines[heading + 1].replace("線", "##").index(" pre ") == lines[heading].index(" GC ")


def test_the_c_locale_gets_ascii(rtdump, dumps, terminal):
    terminal.browse(rtdump, dumps.get(VERSION, "stacks").core, before="LC_ALL=C")
    terminal.type("/gr")
    assert terminal.expect(r'"gr\u00f6\u00dfe-\u7dda"').isascii()


@pytest.mark.parametrize("setting", ["NO_COLOR=1", "TERM=vt100"])
def test_without_colour_words_and_reverse_video_remain(rtdump, core, terminal, setting):
    terminal.browse(rtdump, core, before=setting)
    terminal.expect_selected("crashed assert")
    terminal.press("x")
    terminal.expect_selected("CORRUPTED, expected")
    codes = {code for run in re.findall(r"\x1b\[([\d;]*)m", terminal.screen(styled=True)) for code in run.split(";")}
    assert "7" in codes and not [code for code in codes if re.fullmatch("[34][0-8]", code)]


def test_control_characters_from_a_dump_stay_text(rtdump, dumps, terminal):
    """The thread's name in a real dump is overwritten with one of the same length that would set the title."""
    name, hostile = "philosopher-0", "\x1b]2;own\x07\x9b2J\u202e\r"
    contents = dumps.get(VERSION, "deadlock-two-locks").core.read_bytes()
    core = terminal.folder / "hostile\x1b[5m"
    core.write_bytes(contents.replace(name.encode("utf-16-le"), hostile.encode("utf-16-le")))
    (terminal.folder / "start").write_text('exec "$1" tui hostile*')
    terminal.run("sh", "start", rtdump.path)
    terminal.expect(r'"\x1b]2;own\x07\u009b2J\u202e\r"', r"hostile\x1b[5m")
    assert terminal.ask("pane_title") != "own"


def test_a_dump_can_come_from_a_pipe(rtdump, core, terminal):
    terminal.browse(rtdump, "-", before=f"cat {core} |")
    terminal.press("x")
    terminal.expect_selected("CORRUPTED")


def test_without_a_usable_terminal_it_points_to_the_report(rtdump, core, terminal):
    result = rtdump.run("tui", core)
    assert (result.returncode, result.stdout) == (2, "")
    assert "needs a terminal" in result.stderr and "rtdump DUMP" in result.stderr
    for kind in ("dumb", "no-such-terminal"):
        terminal.run(rtdump.path, "tui", core, before=f"TERM={kind}")
        terminal.expect(f'type "{kind}" cannot show the browser')
        assert terminal.status() == 2
