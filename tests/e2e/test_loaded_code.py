"""Code that was edited, emitted, loaded from memory, deleted or never deployed still gets its names."""

import dataclasses
import re
import shutil

import pytest

from dumpmaker import cache
from dumpmaker.process import Launch, start
from dumpmaker.producers import collect_core
from harness.deaths import RELEASES, alone, spread
from harness.program import ROOT

releases = pytest.mark.parametrize("version", RELEASES)


@releases
@pytest.mark.parametrize("scenario, owner", [("hot-reload", "Cart"), ("hot-reload-type", "Coupon")])
def test_method_added_by_hot_reload(dumps, version, scenario, owner, rtdump, tmp_path):
    dump = dumps.get(version, scenario)
    assert f"at {owner}.Discount(Int32" in dump.log.read_text()
    assert alone(rtdump, dump, tmp_path)["signature"].endswith(f" | {owner}.Discount(Int32)")


@releases
def test_method_rewritten_by_hot_reload_does_not_get_its_old_lines(dumps, version, rtdump):
    report = rtdump.report(dumps.get(version, "hot-reload-body").core)
    frames = report.thread(report["crash"]["os_id"])["frames"]
    lines = {frame["name"]: frame["line"] for frame in frames if (frame["name"] or "").startswith("Cart.")}
    assert lines == {"Cart.Discount(Int32)": None, "Cart.Total(Int32)": None, "Cart.Checkout(Int32)": 20}


@pytest.mark.parametrize(
    "version, scenario, producer", spread(["pdb-in-memory", "pdb-in-memory-collectible", "pdb-in-memory-bytes"])
)
def test_pdb_in_memory(dumps, version, scenario, producer, rtdump):
    dump = dumps.get(version, scenario, producer)
    line = int(re.search(r"Script\(\) in .*LoadedCode.cs:line (\d+)", dump.log.read_text())[1])
    assert (
        f"thrown in Fixtures.LoadedCode.Script() at LoadedCode.cs:{line}"
        in rtdump.report(dump.core).errors[0]["details"]
    )


@releases
def test_generic_type_without_arity(dumps, version, rtdump):
    listing = rtdump.run("sos", dumps.get(version, "generic-without-arity").core, "-c", "dumpheap -stat").stdout
    assert sorted(re.findall(r" ((?:Orders\+)?closure@.*)", listing)) == [
        "Orders+closure@12<System.Guid>",
        "closure@7<System.Int32>",
        "closure@7<System.String>",
        "closure@9-1<System.Int64, closure@7<System.Byte>>",
    ]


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


@pytest.mark.parametrize("version, scenario, producer", spread(["unloaded-library", "unloaded-library-thread"]))
def test_return_into_an_unloaded_library_is_no_overrun(dumps, version, scenario, producer, rtdump, tmp_path):
    [finding] = alone(rtdump, dumps.get(version, scenario, producer), tmp_path).errors
    assert finding["id"] == "crash.signal"
    assert "a library was probably unloaded" in finding["details"][0]


def core_of_early_death(launch, folder):
    """The program dies before it can write its answers."""
    (folder / "run").mkdir()
    with start(launch, folder / "run", kernel_core=True) as process:
        collect_core(process, folder / "core")
    return folder / "core"


@pytest.mark.parametrize(
    "version, moment, _", spread(["IN_CONSTRUCTOR", "AS_PROFILER_LOADS", "IN_INITIALIZE"], producers=["kernel"])
)
def test_fault_before_the_runtime_is_up(version, moment, _, every_build, tmp_path):
    core = core_of_early_death(Launch.of(version, "deadlock-profiler", {f"FIXTURE_FAULT_{moment}": "1"}), tmp_path)
    for rtdump in every_build:
        report = rtdump.report(core)
        [finding] = [finding for finding in report["findings"] if finding["severity"] != "note"]
        assert "in store_through" in finding["message"]
        assert "during the runtime's start-up" in finding["message"]
        assert report["profiler"] == "libfixture.so"


@releases
def test_main_that_cannot_be_loaded(version, every_build, tmp_path):
    launch = Launch.of(version, "idle")
    app = shutil.copytree(launch.app, tmp_path / "app")
    references = [f"-r:{path}" for path in launch.runtime.framework.glob("*.dll")]
    source = ROOT / "tests/e2e/programs/UnloadableMain.cs"
    cache.compile_csharp("-noconfig", "-warn:0", *references, f"-out:{app}/Fixture.dll", source)
    core = core_of_early_death(dataclasses.replace(launch, app=app), tmp_path)
    for rtdump in every_build:
        report = rtdump.report(core)
        assert report["signature"] == "crash.unhandled-exception | System.TypeLoadException | Overlap"
        assert report.errors[0]["evidence"]["method"] is None


def component_without_its_composite(assembly, framework, folder):
    compiler = cache.package("Microsoft.NETCore.App.Crossgen2.linux-x64", cache.LATEST[-1]) / "tools/crossgen2"
    compiler.chmod(0o755)
    folder.mkdir()
    options = ["--composite", "--partial", "-r", framework / "*.dll", "-o", folder / "Shop.r2r.dll"]
    cache.run_tool(compiler, *options, assembly)
    (folder / "Shop.r2r.dll").unlink()
    return folder / assembly.name


@pytest.mark.parametrize("scenario", ["idle", "plugin", "plugin-on-worker"])
def test_composite_image_that_was_not_deployed(scenario, every_build, tmp_path):
    launch = Launch.of(cache.LATEST[-1], scenario)
    if scenario == "idle":
        app = shutil.copytree(launch.app, tmp_path / "app")
        component = component_without_its_composite(app / "Fixture.dll", launch.runtime.framework, tmp_path / "out")
        shutil.copy(component, app)
        launch = dataclasses.replace(launch, app=app)
    else:
        library = cache.package("xunit.abstractions", "2.0.3") / "lib/netstandard2.0/xunit.abstractions.dll"
        component = component_without_its_composite(library, launch.runtime.framework, tmp_path / "out")
        launch = dataclasses.replace(launch, settings={"FIXTURE_PLUGIN": str(component)})
    core = core_of_early_death(launch, tmp_path)
    for rtdump in every_build:
        [finding] = rtdump.report(core).errors
        assert f"it loaded {component.name}, whose composite image Shop.r2r.dll is not loaded" in finding["message"]
