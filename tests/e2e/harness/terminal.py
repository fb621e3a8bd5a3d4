"""A shell in a tmux of our own, to drive the thread browser as a user would."""

import os
import re
import shlex
import subprocess
import time

import pytest

from harness.program import SANITIZER_SETTINGS

PROMPT = "shell$"
SCREEN_SECONDS = 30


class Terminal:
    def __init__(self, folder, width=80, height=24):
        self.folder = folder
        environment = {"LC_ALL": "C.UTF-8", "PS1": PROMPT + " ", "HISTFILE": "", **SANITIZER_SETTINGS}
        shell = ["env", "-u", "NO_COLOR", *(f"{name}={value}" for name, value in environment.items()), "bash", "--norc"]
        self.tmux("-f", "/dev/null", "new-session", "-d", "-c", folder, "-x", width, "-y", height, *shell)
        self.expect(PROMPT)

    def tmux(self, *arguments):
        # The socket's path is relative, since a long one would not fit its address.
        command = ["tmux", "-u", "-S", "tmux.socket", *map(str, arguments)]
        environment = {**os.environ, "LC_ALL": "C.UTF-8"}
        return subprocess.check_output(command, cwd=self.folder, env=environment, encoding="utf-8")

    def close(self):
        self.tmux("kill-server")

    def run(self, *command, before=""):
        self.type(f"{before} {shlex.join(map(str, command))}")
        self.press("Enter")

    def browse(self, rtdump, *arguments, before=""):
        self.run(rtdump.path, "tui", *arguments, before=before)
        self.expect("q quit")

    def type(self, text):
        self.tmux("send-keys", "-l", "--", text)

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def resize(self, width, height):
        self.tmux("resize-window", "-x", width, "-y", height)

    def record(self):
        """A file that gets all output from now on, for what is on the screen too briefly to be seen."""
        path = self.folder / "output"
        path.touch()
        self.tmux("pipe-pane", f"cat >>{shlex.quote(str(path))}")
        return path

    def ask(self, name):
        return self.tmux("display-message", "-p", f"#{{{name}}}").strip()

    def screen(self, *, styled=False):
        return self.tmux("capture-pane", "-p", *(["-e", "-N"] if styled else []))

    def until(self, condition, wish):
        deadline = time.monotonic() + SCREEN_SECONDS
        while not condition(screen := self.screen()):
            if time.monotonic() > deadline:
                pytest.fail(f"the screen never showed {wish}:\n{screen}")
            time.sleep(0.01)
        return screen

    def expect(self, *texts, absent=None):
        """Waits for a screen that shows all the texts."""
        return self.until(
            lambda screen: all(text in screen for text in texts) and not (absent and absent in screen),
            f"{texts} without {absent}",
        )

    def expect_line(self, pattern):
        return self.until(lambda screen: re.search(pattern, screen, re.MULTILINE), pattern)

    def expect_selected(self, *texts):
        """Waits for a selected line that has the texts, in this order."""
        return self.expect_line("^> .*" + ".*".join(re.escape(str(text)) for text in texts))

    def status(self):
        """Of the last command, once the shell is back."""
        self.until(lambda screen: screen.rstrip().endswith(PROMPT), "the shell's prompt")
        self.type("status=$?; clear; echo status $status:")
        self.press("Enter")
        return int(re.search(r"status (\d+):", self.expect_line(r"status \d+:"))[1])


@pytest.fixture
def terminal(tmp_path):
    """80x24, with the shell in `tmp_path`."""
    opened = Terminal(tmp_path)
    yield opened
    opened.close()
