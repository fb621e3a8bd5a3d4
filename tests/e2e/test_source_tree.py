"""Rules that the source and the manual must keep."""

import re
from collections import Counter
from pathlib import Path

import pytest

from harness.tools import run_tool

ROOT = Path(__file__).resolve().parents[2]
LAYERS = ["base", "arch", "dump", "image", "metadata", "layout", "log", "clr", "aot", "heap", "unwind"]
LAYERS += ["target", "checks", "report", "inputs", "sos", "triage", "tui", "collect", "cli"]
MOST_FILES_IN_A_FOLDER = 40
INCLUDE = re.compile(r'^#include "(\w+)/', re.MULTILINE)


def included_folders(folder):
    sources = list(folder.rglob("*.[ch]"))
    assert sources, folder
    return {(name, source.name) for source in sources for name in INCLUDE.findall(source.read_text())}


@pytest.mark.parametrize("layer", LAYERS)
def test_includes_point_one_way(layer):
    folder = ROOT / layer if layer == "sos" else ROOT / "analyzer" / layer
    allowed = LAYERS[: LAYERS.index(layer) + 1]
    assert not [include for include in included_folders(folder) if include[0] in set(LAYERS) - set(allowed)]


@pytest.mark.parametrize("folder", ["sos", "analyzer/tui", "analyzer/report"])
def test_front_ends_read_no_member_of_the_runtime(folder):
    fields = (ROOT / "analyzer/layout/fields.h").read_text()
    keys = {f"{owner}_{member}" for owner, member in re.findall(r"MEMBER\((\w+), (\w+), \d", fields)}
    for macro, prefix in (("SIZE", "sizeof"), ("CONSTANT", "constant"), ("GLOBAL", "global")):
        keys |= {f"{prefix}_{name}" for name in re.findall(rf"^ +{macro}\((\w+),", fields, re.MULTILINE)}
    assert {"Thread_m_State", "sizeof_Thread", "global_g_pStringClass"} <= keys
    # The managed part of the runtime is read by the names of its fields.
    forbidden = keys | {"layout_key", "object_field", "static_field", "value_field"}
    for source in (ROOT / folder).rglob("*.[ch]"):
        assert not forbidden & set(re.findall(r"(?<![.>\w])\w+", source.read_text())), source


def test_every_folder_of_the_analyzer_is_a_layer():
    assert {path.name for path in (ROOT / "analyzer").iterdir() if path.is_dir()} == set(LAYERS) - {"sos"}


def test_no_folder_is_crowded():
    counts = Counter(source.parent for top in ("analyzer", "sos", "runtime") for source in (ROOT / top).rglob("*.[ch]"))
    assert not {folder: count for folder, count in counts.items() if count > MOST_FILES_IN_A_FOLDER}


def test_runtime_includes_nothing_from_the_analyzer():
    assert not [include for include in included_folders(ROOT / "runtime") if include[0] in LAYERS]


def test_manual_explains_every_finding():
    ids = set(re.findall(r'\{"([a-z.-]+)", SEVERITY_', (ROOT / "analyzer/checks/finding.c").read_text()))
    manual = (ROOT / "man/rtdump-findings.7").read_text().replace("\\-", "-")
    assert len(ids) > 20
    assert not [name for name in ids if not re.search(rf"^\.TP\n\.BR? {re.escape(name)}( |$)", manual, re.MULTILINE)]


def test_manual_explains_every_option(rtdump):
    manual = "".join(page.read_text() for page in (ROOT / "man").glob("*.[17]")).replace("\\-", "-")
    commands = re.findall(r"^  rtdump ([a-z]+) ", rtdump.run("--help").stdout, re.MULTILINE)
    usages = "".join(rtdump.run("help", command).stdout for command in ["", *commands])
    options = set(re.findall(r"--[a-z-]+", usages))
    assert {"--json", "--command", "--children", "--merge"} <= options
    assert not [option for option in options if option not in manual]


@pytest.mark.parametrize("page", sorted(path.name for path in (ROOT / "man").iterdir()))
def test_manual_pages_are_well_formed(page):
    assert run_tool("mandoc", "-Tlint", ROOT / "man" / page, check=False) == ""
