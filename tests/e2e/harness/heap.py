"""Asks rtdump and dotnet-dump the same questions about the heap, and reads both answers with the same patterns."""

import functools
import json
import re
import subprocess

from dumpmaker import cache

END_OF_ANSWER = re.compile(r"^<END_COMMAND_(?:OUTPUT|ERROR)>\n", re.MULTILINE)

TYPE_TOTAL = r"^([0-9a-f]{12}) +([\d,]+) +([\d,]+) (.+?) *$"
OBJECT = r"^ +([0-9a-f]{12}) +([0-9a-f]{12}) +([\d,]+) ?(Free)?$"
SEGMENT = r"^ +([0-9a-f]{12}) +([0-9a-f]{12}) +([0-9a-f]{12}) +([0-9a-f]{12}) +(?:0x\w+ \((\d+)\) +)?0x\w+ \((\d+)\)"
HANDLE = r"^([0-9A-F]{16}) (\w+) +([0-9A-F]{16}) +(\d+) +([0-9A-F]{16})? ?(\S.*)$"
STACK_OBJECT = r"^ +([0-9a-f]{12}) +([0-9a-f]{12}) (.+)$"
ASYNC_FRAME = r"^( *)([0-9a-f]{16}) ([0-9a-f]{16}) \((-?\d+)\) (\S.*?)(?: @ \w+)?$"
SYNC_BLOCK = r"^ +(\d+) ([0-9A-F]{16}) +(\d+) +(\d+) ([0-9A-F]{16}) +(\w+) +(\d+)? +([0-9a-f]{16}) (.+)$"
FIELD = r"^ *[0-9a-f]{16} (04[0-9a-f]{6}) +([0-9a-f]+) +\S.*? +(Yes|No) +(instance|static) +(\S+) +(\S+)$"
ELEMENT = r"^((?:\[\d+\])+) (\w+)"


def rows(pattern, text):
    """Sorted, and never none: two empty answers would agree."""
    found = sorted(re.findall(pattern, text, re.MULTILINE))
    assert found, f"nothing matches {pattern} in:\n{text[:2000]}"
    return found


@functools.cache
def peer_answers(core, commands):
    """By command, from one run of dotnet-dump."""
    result = subprocess.run(
        [*cache.dotnet_dump(), "analyze", core],
        input="\n".join([*commands, "exit", ""]),
        capture_output=True,
        text=True,
        errors="replace",
        check=True,
    )
    return dict(zip(commands, END_OF_ANSWER.split(result.stdout)[1:-1], strict=True))


def text(rtdump, core, command):
    result = rtdump.run("sos", core, "-c", command)
    assert result.returncode == 0, result.stderr
    return result.stdout


def ask(rtdump, core, command):
    """The command's answer as JSON."""
    result = rtdump.run("sos", "--json", core, "-c", command)
    (answer,) = json.loads(result.stdout)["commands"]
    assert answer["error"] is None
    return answer
