"""Exceptions read as the process itself describes them."""

import pytest

from harness.deaths import RELEASES, alone, spread


def described(exception, levels):
    return {
        **{key: exception[key] for key in ("type", "message", "file_name")},
        "inners": [described(inner, levels - 1) for inner in exception["inners"]] if levels else None,
    }


def root_of(exception):
    return root_of(exception["inners"][0]) if exception["inners"] else exception


@pytest.mark.parametrize(
    "version, scenario, producer",
    [
        *((version, "exceptions-assorted", "heap") for version in RELEASES),
        *spread(["exceptions-three-tasks", "exceptions-loader", "exceptions-own-message"]),
    ],
)
def test_messages_and_all_inner_exceptions(dumps, version, scenario, producer, rtdump, tmp_path):
    dump = dumps.get(version, scenario, producer)
    report, expected = alone(rtdump, dump, tmp_path), dump.answers["facts"]["exception"]
    exception = report.thread(report["crash"]["os_id"])["exception"]
    assert described(exception, 8) == described(expected, 8)
    assert report.errors[0]["evidence"]["message"] == expected["message"]
    assert not exception["inners"] or exception["inner"]["address"] == exception["inners"][0]["address"]


def test_each_cause_has_its_place(dumps, rtdump):
    details = rtdump.report(dumps.get(RELEASES[0], "exceptions-three-tasks").core).errors[0]["details"]
    causes = [line for line in details if line.startswith("caused by")]
    expected = {"Query": "timed out", "Load": "settings.json", "Parse": "'port'"}
    for line, (method, words) in zip(causes, expected.items(), strict=True):
        assert words in line
        assert f"Fixtures.Exceptions.{method}() at Exceptions.cs:" in line


@pytest.mark.parametrize(
    "version, scenario, producer",
    spread(["exceptions-wrap-query", "exceptions-wrap-parse", "fail-fast-query", "fail-fast-parse"]),
)
def test_root_cause_is_shown_and_signs(dumps, version, scenario, producer, rtdump, tmp_path):
    dump = dumps.get(version, scenario, producer)
    report, root = alone(rtdump, dump, tmp_path), root_of(dump.answers["facts"]["exception"])
    method = scenario.rsplit("-", 1)[1].title()
    assert report["signature"].endswith(f" | {root['type']} | Fixtures.Exceptions.{method}()")
    first_lines = "\n".join(rtdump.run(tmp_path / "core").stdout.splitlines()[:10])
    assert f"{root['type']}: {root['message']}" in first_lines
    if "wrap" in scenario:
        assert report.thread(report["crash"]["os_id"])["exception"]["innermost"]["message"] == root["message"]


def test_callers_of_one_throw_helper_are_two_causes(dumps, rtdump):
    for scenario, caller in [("exceptions-no-first", "Oldest"), ("exceptions-no-last", "Newest")]:
        signature = rtdump.report(dumps.get(RELEASES[2], scenario, "kernel").core)["signature"]
        assert " | System.Linq.ThrowHelper.ThrowNoElementsException() | " in signature
        assert f"Fixtures.Exceptions.{caller}(" in signature


@pytest.mark.parametrize(
    "version, scenario, producer", spread(["no-descriptors-thread", "no-descriptors-file"], producers=["kernel"])
)
def test_leaked_descriptors_are_counted_and_their_holder_named(dumps, version, scenario, producer, rtdump):
    dump = dumps.get(version, scenario, producer)
    [finding] = rtdump.report(dump.core).errors
    files = finding["evidence"]["open_files"]
    assert (100 < files["count"] < 200, files["path"]) == (True, dump.answers["facts"]["path"])
    assert "Exceptions.leaked" in files["holder"]
    assert finding["evidence"].get("exhausted") == ("threads" if scenario.endswith("thread") else None)


@pytest.mark.parametrize("version", RELEASES)
def test_exception_in_a_callback_is_not_blamed_on_the_runtimes_own_cpp_exception(dumps, version, rtdump, tmp_path):
    [finding] = alone(rtdump, dumps.get(version, "exceptions-in-callback"), tmp_path).errors
    assert (finding["id"], finding["evidence"]["type"]) == ("crash.unhandled-exception", "System.TimeoutException")


@pytest.mark.parametrize("version, scenario, producer", spread(["assert-bare-open", "assert-bare-close"]))
def test_assert_without_a_message_is_known_by_its_method(dumps, version, scenario, producer, rtdump, tmp_path):
    method = scenario.rsplit("-", 1)[1].title()
    signature = alone(rtdump, dumps.get(version, scenario, producer), tmp_path)["signature"]
    assert signature == f"crash.assert | Assertion failed | Exceptions.cs | Fixtures.Exceptions.{method}"
