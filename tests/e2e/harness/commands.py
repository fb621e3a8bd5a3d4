"""Runs SOS commands in rtdump and in dotnet-dump, many in one process."""

import json
import re
import subprocess

from dumpmaker import cache
from harness.program import HANG_SECONDS

MOST_DEATHS = 5
SEPARATOR = "threadstate 0"
SEPARATOR_OUTPUT = "    No thread states are set\n"


def as_json(rtdump, core, *commands, options=(), may_fail=False):
    """One object for each command."""
    result = rtdump.run("sos", "--json", *options, core, input="\n".join(commands))
    assert may_fail or (result.returncode, result.stderr) == (0, "")
    answers = json.loads(result.stdout)["commands"]
    assert [answer["command"] for answer in answers] == list(commands)
    return answers


def as_text(rtdump, core, *commands):
    """The output of each command."""
    result = rtdump.run("sos", core, input="".join(f"{command}\n{SEPARATOR}\n" for command in commands))
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.split(SEPARATOR_OUTPUT)[:-1]


def from_dotnet_dump(core, *commands):
    """The output of each command, failed or not; None for one that dotnet-dump dies of."""
    outputs = []
    while len(outputs) < len(commands):
        thread = [command for command in commands[: len(outputs)] if command.startswith("setthread")][-1:]
        outputs += until_death(core, *thread, *commands[len(outputs) :])[len(thread) :]
        if len(outputs) < len(commands):
            outputs.append(None)
        died_of = [command for command, output in zip(commands, outputs, strict=False) if output is None]
        assert len(died_of) <= MOST_DEATHS, f"dotnet-dump dies of {died_of}"
    return outputs


def until_death(core, *commands):
    result = subprocess.run(
        ["prlimit", "--core=0", *cache.dotnet_dump(), "analyze", core],
        input="".join(f"{command}\n" for command in (*commands, "exit")),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        timeout=5 * HANG_SECONDS,
        check=False,
    )
    parts = re.split(r"<END_COMMAND_(?:OUTPUT|ERROR)>\n", result.stdout)[1:-1]
    return [part.partition("\n")[2] for part in parts]
