"""Stacks as the real functions of a macOS library would have built them, by following LLVM's listing of their code."""

import re
import struct
from dataclasses import dataclass, field

from harness.macho import Segment
from harness.tools import run_tool

STACK_SIZE = 0x20000
# The stubs between managed and native code, which have DWARF tables rather than compact ones.
STUBS = ["_ThePreStub", "_CallDescrWorkerInternal"]
CALL = re.compile(r"callq|blr?\b")
LEAVES = re.compile(r"jmp|br?\s|brk|ud2|int3")
UNKNOWN_STACK_CHANGE = re.compile(r"andq .*, %rsp|\w+q %\w+, %rsp|\w+ sp, (x|sp, x)")
NUMBER = r"(-?0x[0-9a-f]+|\d+)"


@dataclass
class Function:
    name: str
    instructions: list = field(default_factory=list)  # (address, text), on one way from the start to a call or return

    @property
    def calls(self):
        return CALL.match(self.instructions[-2][1]) is not None


def first_way(name, listing):
    """The way that takes no branch, unless it changes the stack pointer in a manner that `Machine` does not know."""
    function = Function(name)
    for index, (address, text) in enumerate(listing[:-1]):
        function.instructions.append((address, text))
        if CALL.match(text):
            function.instructions.append(listing[index + 1])
            return function
        if text.startswith("ret"):
            return function if index else None
        if LEAVES.match(text) or UNKNOWN_STACK_CHANGE.match(text):
            return None
    return None


def sample_functions(library, step):
    """Every `step`th function, and the stubs."""
    rows = [line.split() for line in run_tool("llvm-nm-19", "-n", "--defined-only", library).splitlines()]
    end = max(int(address, 16) for address, _, name in rows if name in STUBS)
    names = [name for address, kind, name in rows if kind in "tT" and 0 < int(address, 16) < end][::step] + STUBS
    listing = run_tool(
        "llvm-objdump-19", "-d", "--no-show-raw-insn", f"--disassemble-symbols={','.join(names)}", library
    )
    functions = []
    for name, body in re.findall(r"<(\S+)>:\n((?:.+\n)+)", listing):
        lines = re.findall(r"([0-9a-f]+):\s+(.*)", body)
        functions.append(first_way(name, [(int(address, 16), " ".join(text.split())) for address, text in lines]))
    return [function for function in functions if function]


class Machine:
    """Knows only what instructions do to the stack, its two registers and the return address."""

    def __init__(self, arch, top):
        self.arch, self.bottom = arch, top - STACK_SIZE
        self.stack = bytearray(STACK_SIZE)
        self.sp = "rsp" if arch == "x64" else "sp"
        self.registers = {self.sp: top - 0x100}

    def store(self, address, name):
        struct.pack_into("<Q", self.stack, address - self.bottom, self.registers.get(name, 0))

    def fetch(self, address, name):
        self.registers[name] = struct.unpack_from("<Q", self.stack, address - self.bottom)[0]

    def call(self, return_address):
        self.registers["x30"] = return_address
        if self.arch == "x64":
            self.run_x64("pushq %x30")

    def run_x64(self, text):
        registers = self.registers
        if text.startswith("pushq"):
            registers["rsp"] -= 8
            self.store(registers["rsp"], text.split()[1].lstrip("%"))
        elif text.startswith("popq"):
            self.fetch(registers["rsp"], text.split()[1].lstrip("%"))
            registers["rsp"] += 8
        elif text == "movq %rsp, %rbp":
            registers["rbp"] = registers["rsp"]
        elif found := re.match(rf"(sub|add|lea)q \$?{NUMBER}(\(%rsp\))?, %rsp", text):
            registers["rsp"] += int(found[2], 0) * (-1 if found[1] == "sub" else 1)

    def run_arm64(self, text):
        registers = self.registers
        if found := re.match(rf"(add|sub|mov) (sp|x29), sp(?:, #{NUMBER}(, lsl #12)?)?", text):
            amount = int(found[3] or "0", 0) << (12 if found[4] else 0)
            registers[found[2]] = registers["sp"] + (-amount if found[1] == "sub" else amount)
        elif found := re.match(rf"(st|ld)[pr] (.*), \[sp(?:, #{NUMBER})?\](!)?(?:, #{NUMBER})?", text):
            address = registers["sp"] + int(found[3] or "0", 0)
            for index, name in enumerate(found[2].split(", ")):
                if name.startswith("x"):
                    (self.store if found[1] == "st" else self.fetch)(address + 8 * index, name)
            registers["sp"] = (address if found[4] else registers["sp"]) + int(found[5] or "0", 0)

    def run(self, instructions):
        for _, text in instructions:
            if not CALL.match(text):
                (self.run_x64 if self.arch == "x64" else self.run_arm64)(text)


def build_thread(arch, base, top, callers, innermost, progress, signature=0):
    """Registers, stack and true frames of a thread that has run `progress` instructions of `innermost`."""
    machine = Machine(arch, top)
    machine.call(0)
    frames = []
    for function in callers:
        machine.run(function.instructions[:-1])
        frames.insert(0, (base + function.instructions[-1][0], function.name))
        machine.call(frames[0][0] | signature)
    machine.run(innermost.instructions[:progress])
    machine.registers["pc"] = base + innermost.instructions[progress][0]
    frames.insert(0, (machine.registers["pc"], innermost.name))
    return machine.registers, Segment(machine.bottom, machine.stack), frames
