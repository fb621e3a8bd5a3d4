"""Real dumps, damaged wherever the analyzer reads or cut at any structure: no crash, no runaway, and valid JSON.

RTDUMP_DAMAGE_CASES says how many cases to try, and RTDUMP_SEED chooses others. Run with -s to see the worst figures.
"""

import itertools
import os
import random
import struct
import subprocess
from collections import defaultdict

import pytest

from dumpmaker import windows
from dumpmaker.cache import LATEST
from harness import macho
from harness.damage import Patient, measured_run
from harness.program import ROOT, Program, builds

CASES = int(os.environ.get("RTDUMP_DAMAGE_CASES", "180"))
MOST_CPU_SECONDS = 5
MOST_MIB = 1024
# A sanitized run takes many times as long.
CASES_PER_SANITIZED_CASE = 5
SUBJECTS = [
    (LATEST[0], "stacks", "kernel"),
    (LATEST[2], "deadlock-lock-and-monitor", "heap"),
    (LATEST[1], "stacks", "mini"),
    (LATEST[1], "unhandled-main", "kernel"),
    (LATEST[1], "stacks-server", "heap"),
    (LATEST[0], "chunk-assert", "heap"),
    (LATEST[2], "stack-overflow", "kernel"),
    (LATEST[2], "objects", "heap"),
    (LATEST[3], "used-and-freed", "heap"),
    (LATEST[0], "chunk-other-type", "macho"),
    (LATEST[3], "orphan-running", "macho"),
    (windows.LATEST[0], "deadlock-two-locks", "full"),
    (windows.LATEST[2], "unhandled-null", "debugger-full"),
    ("8-aot", "lock-cycle", "kernel"),
    ("10-aot", "objects", "kernel"),
]
COMMANDS = [
    *["clrthreads", "threadstore", "clrstack -all -a", "bt", "dumpstack", "pstacks", "pe -nested", "dumpdomain"],
    *["clrmodules", "dumpheap -stat", "dso", "gchandles", "finalizequeue", "eeheap", "verifyheap", "dumpasync"],
    *["threadpool", "syncblk", "name2ee *!System.String", "timerinfo", "gcheapstat", "dumpalc", "eeheap -loader"],
]
ADDRESS_COMMANDS = ["whatis", "dumpmt -md", "dumpclass", "dumpchunk", "dumpmd", "dumpmodule", "dumpobj", "dumparray"]
ADDRESS_COMMANDS += ["gcroot", "objsize", "clru", "dumpprecode", "dps"]


def tool(rtdump, name):
    return rtdump.path.with_name(name)


class Damager:
    def __init__(self, original, folder):
        self.original = original
        self.patient = patient = Patient(original, folder)
        listing = subprocess.run([tool(builds()["plain"], "list-reads"), patient.path], capture_output=True, check=True)
        by_reader = defaultdict(list)
        for line in listing.stdout.splitlines():
            reader, *read = map(int, line.split())
            by_reader[reader].append(read)
        # A member that is read once is as likely to be hit as one that is read in every type.
        self.readers = list(by_reader.values())
        assert len(self.readers) > 50

    def spoil_word(self, chance):
        reads = chance.choice(self.readers)
        index = chance.randrange(len(reads))
        offset, address, size = reads[index]
        old = self.patient.number_at(offset, size)
        earlier = reads[max(0, index - chance.randrange(3))]
        value = chance.choice(
            [
                0,
                old ^ 1 << chance.randrange(8 * size),
                self.patient.number_at(chance.choice(reads)[0], size),
                # Cycles: to an earlier link's target, or to the structure that holds the link.
                self.patient.number_at(earlier[0], size) if earlier[0] != offset else address,
                address - 8 * chance.choice([0, 0, 1, 2, 3, 4, 5]),
                (1 << chance.randrange(8 * size + 1)) - 1,
            ]
        )
        return offset, (value % (1 << 8 * size)).to_bytes(size, "little")

    def spoil_container(self, chance):
        start, size = chance.choice(self.patient.structures)
        offset = start + chance.randrange(min(size, 400) // 4) * 4
        value = chance.choice([0, 0xFFFFFFFF, self.patient.number_at(offset, 4) ^ 1 << chance.randrange(32)])
        return offset, value.to_bytes(4, "little")

    def cut(self, chance):
        start, size = chance.choice(self.patient.structures)
        in_structure = start + chance.choice([0, chance.randrange(size)])
        in_word = chance.choice(chance.choice(self.readers))[0] + chance.randrange(8)
        return chance.choice([in_structure, chance.choice(self.patient.loads)[2], in_word, in_word]), None

    def patches(self, chance):
        kind = chance.choices([self.spoil_word, self.spoil_container, self.cut], [7, 1, 2])[0]
        return [kind(chance) for _ in range(1 if kind == self.cut else chance.choice([1, 1, 3, 10]))]

    def arguments(self, chance, patches):
        if chance.random() > 0.25:
            return chance.choice([[], [], ["--no-files"], ["--deep"], ["memory"], ["diff", self.original]])
        old = self.patient.number_at(patches[0][0])
        commands = [*chance.sample(COMMANDS, 3), *(f"{name} {old:x}" for name in chance.sample(ADDRESS_COMMANDS, 3))]
        return ["sos", *itertools.chain.from_iterable(("-c", command) for command in commands)]


def fault_of(run, limited):
    if run.status not in (0, 1, 2):
        return f"ended with {run.status}: {run.errors[-2000:]}"
    if limited and (run.cpu_seconds > MOST_CPU_SECONDS or run.peak_mib > MOST_MIB):
        return f"took {run.cpu_seconds:.1f} s and {run.peak_mib:.0f} MiB"
    if run.status == 2 and not run.output:
        return None if run.errors else "refused it without a reason"
    try:
        return None if run.json["schema_version"] == 1 else "wrote another schema"
    except ValueError as error:
        return f"wrote invalid JSON: {error}"


@pytest.mark.parametrize("version, scenario, producer", SUBJECTS)
def test_damaged_dump(dumps, version, scenario, producer, tmp_path):
    """The Mach-O cores are rewrapped Linux ones."""
    core = dumps.get(version, scenario, "full" if producer == "macho" else producer).core
    damager = Damager(macho.rewrap(core, tmp_path / "rewrapped") if producer == "macho" else core, tmp_path)
    faults, seconds, mib = [], 0, 0
    for number in range(CASES // len(SUBJECTS)):
        chance = random.Random(f"{os.environ.get('RTDUMP_SEED', '1')} {version} {scenario} {number}")
        patches = damager.patches(chance)
        arguments = [*damager.arguments(chance, patches), "--json"]
        with damager.patient.patched(*patches) as core:
            for name, rtdump in builds().items():
                if name == "plain" or number % CASES_PER_SANITIZED_CASE == 0:
                    run = measured_run(rtdump, *arguments, core)
                    if fault := fault_of(run, limited=name == "plain"):
                        faults.append(f"{name} {arguments} with {patches} {fault}")
                    if name == "plain":
                        seconds, mib = max(seconds, run.cpu_seconds), max(mib, run.peak_mib)
    print(*faults, f"{number + 1} cases: at most {seconds:.2f} s of CPU and {mib:.0f} MiB", sep="\n")
    assert not faults


def test_inputs_kept_from_the_fuzzer(rtdump):
    inputs = sorted((ROOT / "tests/fuzz/inputs").glob("*/*"))
    run = measured_run(Program(tool(rtdump, "replay-fuzz")), *inputs)
    assert run.status == 0, run.errors


def test_no_huge_value_in_a_layout_makes_a_walk_endless(tmp_path):
    """A descriptor or a layout file can give any key any value. The inputs are tests/fuzz/targets.h's patches."""
    patch_layout, sample = 2, 2
    folder = tmp_path / "real-report"
    folder.mkdir()
    # There are fewer keys than lines.
    for key, _ in enumerate((ROOT / "analyzer/layout/fields.h").read_text().splitlines()):
        (folder / str(key)).write_bytes(struct.pack("<IxBBxQ", key, patch_layout, sample, 1 << 40))
    run = measured_run(Program(tool(builds()["plain"], "replay-fuzz")), *folder.iterdir())
    assert run.status == 0, run.errors[-200:]
