"""What the tests of crashes share."""

import itertools

from dumpmaker.cache import LATEST

RELEASES = list(dict.fromkeys([*LATEST, "11.0.0"]))


def spread(scenarios, producers=("heap", "kernel")):
    """Each scenario on two releases, so that any two neighbours cover all four, with the producers in turn."""
    releases, kinds = itertools.cycle(RELEASES[::2] + RELEASES[1::2]), itertools.cycle(producers)
    return [(next(releases), scenario, next(kinds)) for scenario in scenarios for _ in range(2)]


def alone(rtdump, dump, folder):
    """The report without the log, once the log is known not to change the verdict."""
    report = rtdump.report(dump.without_log(folder))
    assert rtdump.report(dump.core)["signature"] == report["signature"]
    assert all(finding["id"].startswith(("crash.", "hang.")) for finding in report.errors), report.errors
    return report
