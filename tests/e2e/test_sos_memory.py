"""SOS's commands on memory, against dotnet-dump and against what the process stored."""

import re

import pytest

from dumpmaker.cache import LATEST
from harness.heap import ask, peer_answers, rows, text

GENERATIONS = r"^(Heap\d+|Total) +(\d+) +(\d+) +(\d+) +(\d+) +(\d+)"
SIZES = r"^ +([\d,]+) +([\d,]+) +([\d,]+) +([\d,]+)$"
TYPE_TOTAL = r"^0*([1-9a-f][0-9a-f]{11}) +([\d,]+) +([\d,]+) "
TIMER = r"^\(([SL])\) 0x(\w+) @ *(\d+) ms every +(\S+) ms \|  (\w+) \((\S*)\)"
LOADER_HEAP = r"^((?:LowFrequency|HighFrequency|FixupPrecode)Heap): +(.*?) Size: (\w+)"
PATH = r"-> (\w+) +(\S+)"


def stored(rtdump, dump):
    answer = ask(rtdump, dump.core, f"dumpobj {dump.answers['facts']['values']}")
    return answer, {field["name"]: field["value"] for field in answer["fields"]}


def normal(found):
    return sorted(tuple(cell.replace(",", "") for cell in row) for row in found)


@pytest.mark.parametrize("version", LATEST)
def test_commands_agree_with_dotnet_dump(dumps, version, rtdump):
    dump = dumps.get(version, "used-and-freed")
    values, (_, fields) = dump.answers["facts"]["values"], stored(rtdump, dump)
    patterns = {
        "gcheapstat": GENERATIONS,
        "sizestats": SIZES,
        "dumpgen gen2 -type Leaky": TYPE_TOTAL,
        "timerinfo": TIMER,
        "eeheap -loader": LOADER_HEAP,
        f"dcd {fields['Names']}": r"^ +(Key|Value): (.*)$",
        f"pathto {values} {fields['Jobs']}": PATH,
        f"pathto {fields['Jobs']} {values}": r"^(Could not) (find a path.*)",
        f"dumpalc {values}": r"^(Name): +(.*)",
        "analyzeoom": r"^(There was no) (managed OOM)",
    }
    for command, theirs in peer_answers(dump.core, tuple(patterns)).items():
        ours = text(rtdump, dump.core, command)
        assert normal(rows(patterns[command], ours)) == normal(rows(patterns[command], theirs)), command


@pytest.mark.parametrize("version", ["6.0.36", *LATEST])
def test_values_are_written_as_people_write_them(dumps, version, rtdump):
    dump = dumps.get(version, "used-and-freed")
    answer, fields = stored(rtdump, dump)
    assert {value["name"]: value["text"] for value in answer["values"]} == {
        "Day": "Friday",
        "Rights": "Read | Write",
        "Sent": "2024-02-29 13:14:15.16 UTC",
        "Local": "2024-02-29 13:14:15 -02:30",
        "Wait": "-1.02:03:04",
        "Price": "-1234.5600",
        "Largest": "79228162514264337593543950335",
        "Id": "00112233-4455-6677-8899-aabbccddeeff",
    }

    def items(command, name):
        return [tuple(item.values()) for item in ask(rtdump, dump.core, f"{command} {fields[name]}")["items"]]

    assert items("dumpobj", "Ages") == [('"a"', "1"), ('"b"', "2")]
    assert sorted(items("dcd", "Names")) == [("1", '"x"'), ("2", '"y"')]
    assert items("dcq", "Jobs") == [(f'"j{number}"',) for number in range(1, 70)]
    for name, numbers in [("Numbers", "123"), ("Seen", "79"), ("Ring", "1234")]:
        assert items("dumpobj", name) == [(digit,) for digit in numbers]


def test_gcroot_folds_a_long_list(dumps, rtdump):
    core = dumps.get(LATEST[-1], "leak-tokens").core
    oldest = ask(rtdump, core, "dumpheap -short -type Linked1CancellationTokenSource")["addresses"][0]
    (root,) = ask(rtdump, core, f"gcroot -nostacks {oldest}")["roots"]
    folded, whole = (text(rtdump, core, f"gcroot -nostacks {more} {oldest}") for more in ("", "-nofold"))
    left_out = sum(int(count.replace(",", "")) for count in re.findall(r"and ([\d,]+) more of the same", folded))
    assert folded.count("-> ") < 10 < 1000 < len(root["path"])
    assert folded.count("-> ") + left_out == whole.count("-> ") == len(root["path"])
    assert "(static variable: Leaky.Host.Stopping)" in folded
    assert folded.rsplit("-> ")[-1] == whole.rsplit("-> ")[-1]


@pytest.mark.parametrize("version", LATEST)
def test_an_instance_keeps_its_load_context(dumps, version, rtdump):
    dump = dumps.get(version, "leak-context")
    (context,) = [each for each in ask(rtdump, dump.core, "dumpalc")["contexts"] if each["name"] == "plugin"]
    assert context["state"] == "unloading"
    assert int(ask(rtdump, dump.core, f"dumpalc {dump.answers['facts']['plugin']}")["address"], 16) == int(
        context["address"], 16
    )
    (root,) = ask(rtdump, dump.core, f"gcroot -nostacks {context['loader_allocator']}")["roots"]
    assert [step["type"] for step in root["path"][-2:]] == ["Leaky.Plugin", "System.Reflection.LoaderAllocator"]
    assert root["path"][-1]["through"] == "collectible type"


@pytest.mark.parametrize("version", LATEST)
def test_maddress_knows_what_lies_where(dumps, version, rtdump):
    dump = dumps.get(version, "used-and-freed")
    regions = ask(rtdump, dump.core, "maddress")["regions"]
    answer, _ = stored(rtdump, dump)
    frame = re.search(r"^(\w{16}) (\w{16}) Fixtures.Leaks", text(rtdump, dump.core, "clrstack -all"), re.MULTILINE)
    thread = rtdump.report(dump.core)["threads"][0]["address"]
    expected = {"gc-heap": dump.answers["facts"]["values"], "loader-heaps": answer["method_table"], "malloc": thread}
    for kind, address in {**expected, "stacks": frame[1], "code": frame[2]}.items():
        around = [each for each in regions if int(each["start"], 16) <= int(address, 16) < int(each["end"], 16)]
        assert [each["kind"] for each in around] == [kind]
