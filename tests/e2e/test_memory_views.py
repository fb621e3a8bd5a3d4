"""The dominator tree against networkx, and each picture and export in a real reader."""

import json
import re
from collections import Counter
from xml.etree import ElementTree

import networkx

from dumpmaker import cache
from dumpmaker.cache import LATEST
from harness.browser import in_browser
from harness.heap import ask, peer_answers
from harness.memory import memory

VERSION = LATEST[-1]
WEAK_EDGE = 6


def export(rtdump, core, form, folder):
    path = folder / f"heap.{form}"
    result = rtdump.run("memory", "--export", form, "-o", path, core)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    return path


def read_snapshot(path):
    """Each node's size, and the edges as (from, to, is weak)."""
    snapshot = json.loads(path.read_text())
    width = len(snapshot["snapshot"]["meta"]["node_fields"])
    sources = [node for node, count in enumerate(snapshot["nodes"][4::width]) for _ in range(count)]
    edges = zip(sources, snapshot["edges"][2::3], snapshot["edges"][::3], strict=True)
    return snapshot["nodes"][3::width], [(source, to // width, kind == WEAK_EDGE) for source, to, kind in edges]


def test_every_dominator_and_retained_size_is_that_of_networkx(dumps, every_build, tmp_path):
    core = dumps.get(VERSION, "web-service").core
    for rtdump in every_build:
        check_against_networkx(rtdump, core, tmp_path)


def check_against_networkx(rtdump, core, folder):
    sizes, edges = read_snapshot(export(rtdump, core, "heapsnapshot", folder))
    graph = networkx.DiGraph((source, to) for source, to, weak in edges if not weak)
    dominators = networkx.immediate_dominators(graph, 0)
    rows = ask(rtdump, core, "retained -all")["objects"]
    assert len(rows) == len(graph) > 5000
    # Each row comes before those that it dominates.
    above = [0]
    for place in range(1, len(rows)):
        while place > above[-1] + rows[above[-1]]["below"]:
            above.pop()
        assert dominators[place] == above[-1]
        above.append(place)
    for place in reversed(range(1, len(rows))):
        sizes[dominators[place]] += sizes[place]
    assert [row["retained"] for row in rows] == sizes


def test_the_graph_has_the_references_that_dotnet_dump_finds(dumps, rtdump, tmp_path):
    core = dumps.get(VERSION, "objects").core
    peer_answers(core, (f"traverseheap -xml {tmp_path}/heap.xml",))
    expected = {
        (int(each.get("address"), 16), int(member.get("address"), 16))
        for each in ElementTree.parse(tmp_path / "heap.xml").iter("object")
        for member in each
    }
    addresses = [int(row["address"] or "0", 16) for row in ask(rtdump, core, "retained -all")["objects"]]
    _, edges = read_snapshot(export(rtdump, core, "heapsnapshot", tmp_path))
    found = {(addresses[source], addresses[to]) for source, to, _ in edges}
    live = set(addresses)
    # The slots of statics are roots of their own, which have no address.
    missing = {(source, to) for source, to in expected - found if source in live and (0, to) not in found}
    assert (missing, {edge for edge in found - expected if all(edge)}) == (set(), set())
    assert len(found & expected) > 500


def test_dotnet_gcdump_reads_the_export(dumps, rtdump, tmp_path):
    core = dumps.get(VERSION, "leak-event").core
    tool = next((cache.package("dotnet-gcdump", cache.DOTNET_DUMP_VERSION) / "tools").glob("*/any/dotnet-gcdump.dll"))
    path = export(rtdump, core, "gcdump", tmp_path)
    report = cache.run_tool(cache.sdk(), "exec", "--roll-forward", "Major", tool, "report", path).replace(",", "")
    assert int(re.search(r"(\d+) +GC Heap bytes", report)[1]) == memory(rtdump, core)["heap"]["live"]
    assert re.search(r"^ +24 +10000 +Leaky\.Session\b", report, re.MULTILINE)


def test_folded_stacks_add_up(dumps, rtdump, tmp_path):
    core = dumps.get(VERSION, "leak-event").core
    by_root = Counter()
    for line in export(rtdump, core, "folded", tmp_path).read_text().splitlines():
        stack, size = line.rsplit(" ", 1)
        by_root[stack.split(";")[0]] += int(size)
    usage = memory(rtdump, core)
    assert by_root.total() == usage["heap"]["live"]
    assert by_root["Leaky.Bus.Changed"] == usage["holders"][0]["retained"]


PROBE = """<script>
const seen = {};
addEventListener('DOMContentLoaded', () => {
  const bars = () => [...document.querySelectorAll('#chart button')];
  const names = () => [...document.querySelectorAll('#types tbody tr')].map(row => row.cells[3].textContent);
  const leaf = () => bars().find(bar => bar.textContent.includes('s_dataStore'));
  seen.text = document.body.innerText;
  seen.widths = [leaf().style.width];
  leaf().click();
  seen.widths.push(leaf().style.width);
  bars()[0].click();
  seen.widths.push(leaf().style.width);
  document.querySelectorAll('#types th')[3].click();
  seen.sorted = names();
  const filter = document.getElementById('filter');
  filter.value = 'ONERROR';
  filter.dispatchEvent(new Event('input'));
  seen.filtered = names();
  seen.injected = document.querySelectorAll('img').length;
});
</script>"""


def test_the_page_in_a_browser(dumps, rtdump, tmp_path):
    dump = dumps.get(VERSION, "markup-type")
    name = dump.answers["facts"]["type"]
    seen = in_browser(rtdump.run("memory", "--html", dump.core).stdout, PROBE, tmp_path)
    assert (seen["title"], seen["injected"]) == ("rtdump memory", 0)
    assert f"20,000 {name}" in seen["text"]
    assert seen["widths"][0] == seen["widths"][2] != seen["widths"][1] == "100%"
    assert seen["sorted"] == sorted(seen["sorted"])
    assert seen["filtered"] == [name]


def test_the_browser_unfolds_the_tree(dumps, rtdump, terminal):
    terminal.browse(rtdump, dumps.get(VERSION, "leak-event").core)
    terminal.expect("PLACE")
    terminal.press("M")
    terminal.expect_selected("Leaky.Bus.Changed -> 10,000 Leaky.Session")
    terminal.expect("Dominator tree")
    terminal.press("Enter")
    terminal.expect_selected("System.EventHandler")
    terminal.press("Enter")
    terminal.expect("largest", "10,000 System.EventHandler")
