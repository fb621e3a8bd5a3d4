"""The fixtures `rtdump`, `every_build`, `dumps` and `corpus`, and the rule that CI skips nothing."""

import os
import shutil
import signal
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from dumpmaker.errors import Unavailable  # noqa: E402
from harness import program  # noqa: E402
from harness.store import Store  # noqa: E402
from harness.terminal import terminal  # noqa: E402, F401
from harness.triage import private_cache  # noqa: E402, F401

BUILDS = program.builds()

# A shell starts a background job with these ignored, and the programs under test would inherit that.
for ignored in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
    if signal.getsignal(ignored) == signal.SIG_IGN:
        signal.signal(ignored, signal.SIG_DFL)


def pytest_sessionstart():
    for build in BUILDS.values():
        if not build.path.is_file():
            raise pytest.UsageError(f"{build.path} is not built; scripts/test builds it")


@pytest.fixture(params=BUILDS)
def rtdump(request):
    """The program. A test that takes it runs once for each build."""
    return BUILDS[request.param]


@pytest.fixture(scope="session")
def every_build():
    """For a test whose input is too costly to make once for each build."""
    return list(BUILDS.values())


@pytest.fixture(scope="session")
def dumps(tmp_path_factory):
    if kept := os.environ.get("RTDUMP_KEEP_DUMPS"):
        return Store(Path(kept).resolve())
    # The folders of xdist's workers share a parent.
    base = tmp_path_factory.getbasetemp()
    return Store((base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "dumps")


@pytest.fixture(scope="session")
def corpus():
    """The folder of public cores, which is not part of the repository."""
    folder = os.environ.get("RTDUMP_CORPUS")
    if not folder or not Path(folder).is_dir():
        pytest.skip("RTDUMP_CORPUS names no folder of public cores")
    return Path(folder).resolve()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    if call.excinfo is not None and call.excinfo.errisinstance(Unavailable):
        report.outcome = "skipped"
        report.longrepr = (str(item.path), item.location[1] + 1, str(call.excinfo.value))
    refuse_skip(report)


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    refuse_skip((yield).get_result())


def refuse_skip(report):
    if report.skipped and os.environ.get("RTDUMP_NO_SKIPS") and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"skipped although RTDUMP_NO_SKIPS is set: {report.longrepr[2]}"


@pytest.hookimpl(trylast=True)
def pytest_sessionfinish(session):
    """pytest would keep the gigabytes of its last three runs. --basetemp=DIR keeps them for a look."""
    config = session.config
    if not config.option.basetemp and not hasattr(config, "workerinput"):
        shutil.rmtree(config._tmp_path_factory.getbasetemp(), ignore_errors=True)
