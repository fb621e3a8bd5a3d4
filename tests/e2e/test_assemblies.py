"""Names and source lines in each form of deployment, and assemblies and PDBs of another build."""

import hashlib
import itertools
import shutil
from dataclasses import dataclass

import pytest

from dumpmaker import cache
from dumpmaker.process import Launch, start
from dumpmaker.producers import collect_core, require

SOURCES = cache.FIXTURES / "published"
EARLY, LATE = "8.0.34", "10.0.12"
SHARED = ["--no-self-contained", "-p:UseAppHost=false"]
FORMS = {
    "plain": SHARED,
    "edited": [*SHARED, "-p:Optimize=false", "-p:Version=2.0.0-longer.than.before"],
    "precompiled": [*SHARED, "-p:PublishReadyToRun=true", "-p:DebugType=embedded"],
    "composite": [*SHARED, "-p:PublishReadyToRun=true", "-p:PublishReadyToRunComposite=true"],
    "bundled": ["--self-contained", "-p:PublishSingleFile=true"],
}


def publish(version, form):
    options = [*FORMS[form], f"-p:FixtureFramework=net{version.split('.')[0]}.0", "--disable-build-servers"]
    sources = b"".join(file.read_bytes() for file in sorted(SOURCES.glob("*.cs*")))

    def build(folder):
        shutil.copytree(SOURCES, folder.parent / "sources")
        cache.run_tool(cache.sdk(), "publish", folder.parent / "sources", "-o", folder, *options)

    return cache.cached(f"apps/{hashlib.sha256(sources + str(options).encode()).hexdigest()[:12]}", build)


@dataclass(frozen=True)
class PublishedLaunch(Launch):
    @property
    def command(self):
        if (self.app / "Published").exists():
            return [str(self.app / "Published")]
        return [*self.runtime.command(self.app)[:-1], str(self.app / "Published.dll")]


def dump(version, app, producer, folder):
    """The core, and the frames that the program expects, innermost first."""
    require(producer)
    (folder / "run").mkdir()
    settings = {} if producer == "kernel" else {"DOTNET_DbgEnableMiniDump": "1", "DOTNET_DbgMiniDumpName": "core"}
    if (app / "Published").exists():
        settings["DOTNET_DbgMiniDumpType"] = "4"  # a bundle's createdump writes only full dumps
    launch = PublishedLaunch(cache.runtime(version), app, cache.Scenario("published", True, settings))
    with start(launch, folder / "run", kernel_core=producer == "kernel") as process:
        collect_core(process, folder / "core")
        calls = [line.split() for line in process.console().splitlines()[2::-1]]
    return folder / "core", [(name, int(line)) for name, line in calls]


def own_frames(report):
    frames = [frame for thread in report["threads"] for frame in thread["frames"] if frame["kind"] == "managed"]
    names = [(frame["name"] or "", frame["line"]) for frame in frames]
    own = [
        (name.split(".")[2].partition("(")[0], line) for name, line in names if name.startswith("Published.Program.")
    ]
    return [frame for frame in own if frame[0] != "Die"]


@pytest.mark.parametrize("producer", ["createdump", "kernel"])
@pytest.mark.parametrize(
    "version, form", [*itertools.product((EARLY, LATE), ("precompiled", "composite")), (LATE, "bundled")]
)
def test_names_and_lines_are_those_that_the_program_printed(every_build, tmp_path, version, form, producer):
    core, expected = dump(version, publish(version, form), producer, tmp_path)
    for rtdump in every_build:
        assert own_frames(rtdump.report(core)) == expected


@pytest.mark.parametrize("producer", ["createdump", "kernel"])
def test_files_of_another_build_are_not_used(every_build, tmp_path, producer):
    app = shutil.copytree(publish(LATE, "plain"), tmp_path / "app")
    core, expected = dump(LATE, app, producer, tmp_path)
    shutil.copytree(publish(LATE, "edited"), app, dirs_exist_ok=True)
    for rtdump in every_build:
        report = rtdump.report(core)
        # A heap dump holds the metadata, so it loses only the lines.
        assert own_frames(report) == ([(name, None) for name, _ in expected] if producer == "createdump" else [])
        refused = "Published.pdb" if producer == "createdump" else "Published.dll"
        assert any(refused in finding["message"] for finding in report.findings("dump.wrong-file"))
        assert own_frames(rtdump.report(core, "--search", publish(LATE, "plain"))) == expected
