"""Code that was edited, emitted, loaded from memory, deleted or never deployed still gets its names."""

import dataclasses
import re
import shutil

import pytest

from dumpmaker import cache
from dumpmaker.process import Launch, start
from dumpmaker.producers import collect_core
from harness.deaths import RELEASES, alone, spread

releases = pytest.mark.parametrize("version", RELEASES)


@releases
def test_method_added_by_hot_reload(dumps, version, rtdump, tmp_path):
    dump = dumps.get(version, "hot-reload")
    assert "at Cart.Discount(Int32" in dump.log.read_text()
    assert alone(rtdump, dump, tmp_path)["signature"].endswith(" | Cart.Discount(Int32)")


@releases
def test_pdb_in_memory(dumps, version, rtdump):
    dump = dumps.get(version, "pdb-in-memory")
    line = int(re.search(r"Script\(\) in .*LoadedCode.cs:line (\d+)", dump.log.read_text())[1])
    assert (
        f"thrown in Fixtures.LoadedCode.Script() at LoadedCode.cs:{line}"
        in rtdump.report(dump.core).errors[0]["details"]
    )


@pytest.mark.parametrize("version", [RELEASES[0], RELEASES[-1]])
def test_generic_type_without_arity(dumps, version, rtdump):
    listing = rtdump.run("sos", dumps.get(version, "generic-without-arity").core, "-c", "dumpheap -stat").stdout
    assert sorted(re.findall(r" (closure@7.*)", listing)) == ["closure@7<System.Int32>", "closure@7<System.String>"]


@pytest.mark.parametrize("version, scenario, producer", spread(["deleted-library"]))
def test_deleted_library_is_named_from_a_copy(dumps, version, scenario, producer, rtdump):
    report = rtdump.report(dumps.get(version, scenario, producer).core, "--search", cache.app_for(version))
    assert report.errors[0]["evidence"]["function"] == "fixture_read_byte"


@pytest.mark.parametrize(
    "version, scenario, producer", spread(["two-runtimes-guest", "two-runtimes-host"], producers=["kernel"])
)
def test_the_runtime_that_crashed_is_read(dumps, version, scenario, producer, rtdump):
    report = rtdump.report(dumps.get(version, scenario, producer).core)
    in_guest = scenario.endswith("guest")
    assert ("/plugin/" in report.finding("runtime.several")["evidence"]["path"]) == in_guest
    assert report["signature"].endswith("LoadedCode.Guest()" if in_guest else "LoadedCode.Script()")


def core_of_early_death(launch, folder):
    """The program dies before it can write its answers."""
    (folder / "run").mkdir()
    with start(launch, folder / "run", kernel_core=True) as process:
        collect_core(process, folder / "core")
    return folder / "core"


@pytest.mark.parametrize("version", [RELEASES[0], RELEASES[-1]])
def test_fault_before_the_runtime_is_up(version, every_build, tmp_path):
    core = core_of_early_death(Launch.of(version, "deadlock-profiler", {"FIXTURE_FAULT_AT_START": "1"}), tmp_path)
    for rtdump in every_build:
        report = rtdump.report(core)
        [finding] = [finding for finding in report["findings"] if finding["severity"] != "note"]
        assert "in store_through" in finding["message"]
        assert "during the runtime's start-up" in finding["message"]
        assert report["profiler"] == "libfixture.so"


def test_composite_image_that_was_not_deployed(every_build, tmp_path):
    launch = Launch.of(cache.LATEST[-1], "idle")
    compiler = cache.package("Microsoft.NETCore.App.Crossgen2.linux-x64", cache.LATEST[-1]) / "tools/crossgen2"
    compiler.chmod(0o755)
    app = shutil.copytree(launch.app, tmp_path / "app")
    (tmp_path / "out").mkdir()
    options = [
        "--composite",
        "--partial",
        "-r",
        launch.runtime.framework / "*.dll",
        "-o",
        tmp_path / "out/Shop.r2r.dll",
    ]
    cache.run_tool(compiler, *options, app / "Fixture.dll")
    shutil.copy(tmp_path / "out/Fixture.dll", app)
    core = core_of_early_death(dataclasses.replace(launch, app=app), tmp_path)
    for rtdump in every_build:
        [finding] = rtdump.report(core).errors
        assert "while it loaded Fixture.dll, whose composite image Shop.r2r.dll is not loaded" in finding["message"]
