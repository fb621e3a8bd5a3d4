"""Known Issues are read, matched and proposed by Build Analysis's rules."""

import json
import random
import re

import pytest

from harness.triage import ASSERT_LOG, assert_log, committed, triage

pytestmark = pytest.mark.usefixtures("private_cache")


def add_log(job, text, item="item"):
    (job / "workitems" / item).mkdir(parents=True)
    (job / "workitems" / item / "console.log").write_text(text)


def run_with(rtdump, folder, issues):
    (folder / "known.json").write_text(json.dumps(issues))
    result = rtdump.run("triage", "--json", "--known", folder / "known.json", folder / "job")
    return json.loads(result.stdout)["buckets"], result.stderr


def block_of(body):
    """As Build Analysis reads an issue: from the first block's opening brace to the last block's closing one."""
    return json.loads(re.search(r"```(?:json)?\s*(\{.*\})\s*```", body, re.DOTALL)[1])


def matches(issue, output):
    if issue["ErrorPattern"]:
        return any(re.search(issue["ErrorPattern"].removeprefix("(?-i)"), line) for line in output.splitlines())
    return issue["ErrorMessage"] in output


@pytest.mark.parametrize(
    "issue, known",
    [
        ({"ErrorMessage": "count > 0", "ErrorPattern": ""}, True),
        ({"ErrorMessage": "COUNT > 0"}, False),
        ({"ErrorPattern": "COUNT > 0"}, True),
        ({"ErrorMessage": "count > 0", "ErrorPattern": "other"}, False),
        ({"ErrorMessage": "other", "ErrorPattern": "count"}, True),
        ({"errormessage": "count > 0"}, True),
        ({"ERRORPATTERN": "Thread: 34", "excludeConsoleLog": True}, False),
        ({"ErrorMessage": "count > 1"}, False),
        ({"ErrorMessage": "", "ErrorPattern": r"PID \d+ .*(?:count|size) > 0$"}, True),
        ({"ErrorPattern": r"count > 0\s+File"}, False),
        ({"ErrorMessage": ["Assert failure", "list.h:12"]}, True),
        ({"ErrorMessage": ["list.h:12", "Assert failure(PID"]}, False),
        ({"ErrorMessage": "Thread: 34", "ExcludeConsoleLog": True}, False),
        (
            [{"ErrorMessage": "other"}, {"url": "u", "body": 'text\r\n```json\r\n{"ErrorMessage": "list.h"}\r\n```'}],
            True,
        ),
        ([{"ErrorPattern": "("}, {"ErrorMessage": "list.h"}], True),
        ([], False),
    ],
)
def test_known_issues_match_as_build_analysis_does(rtdump, tmp_path, issue, known):
    add_log(tmp_path / "job", ASSERT_LOG)
    (tmp_path / "known.json").write_text(json.dumps(issue), encoding="utf-8-sig")
    assert triage(rtdump, "--known", tmp_path / "known.json", tmp_path / "job")["buckets"][0]["known"] is known


@pytest.mark.parametrize(
    "contents, cause", [("{", "not valid JSON"), ("{}", "no ErrorMessage"), ('{"ErrorPattern": "("}', "bad")]
)
def test_a_bad_file_of_known_issues_is_refused(rtdump, tmp_path, contents, cause):
    (tmp_path / "known.json").write_text(contents)
    result = rtdump.run("triage", "--known", tmp_path / "known.json", tmp_path)
    assert result.returncode == 2 and cause in result.stderr


def test_each_issue_that_cannot_be_read_is_named(rtdump, tmp_path):
    add_log(tmp_path / "job", ASSERT_LOG)
    blocks = {
        "sound": '{"ErrorMessage": "something else"}',
        "comma": '{"ErrorMessage": "count",}',
        "escape": r'{"ErrorPattern": "count\(\)"}',
        "unfilled": '{"ErrorMessage": "", "ErrorPattern": ""}',
        "number": '{"ErrorMessage": 5}',
        "two-lines": r'{"ErrorMessage": "a\nb"}',
        "only-a-log": "at Program.Main() {",
    }
    _, said = run_with(
        rtdump, tmp_path, [{"url": url, "body": f"```json\n{text}\n```"} for url, text in blocks.items()]
    )
    assert re.findall("left out: ([a-z-]+):", said) == list(blocks)[1:]


@pytest.mark.parametrize(
    "pattern, line", [(r"(a+)+$", "a" * 60 + "!"), (r"\w*\w*\d", "a" * 500_000)], ids=["exponential", "cubic"]
)
def test_a_costly_pattern_is_cut_off_and_named_and_the_rest_still_match(rtdump, tmp_path, pattern, line):
    add_log(tmp_path / "job", f"{line}\n{ASSERT_LOG}")
    issues = [{"url": "slow", "ErrorPattern": [pattern, "never"]}, {"url": "good", "ErrorMessage": "Thread: 34"}]
    [bucket], said = run_with(rtdump, tmp_path, issues)
    assert bucket["known_issue"] == "good" and said.count("slow: its ErrorPattern takes too long") == 1


def test_patterns_match_as_another_engine_says(rtdump, tmp_path):
    """Lines are first searched for a pattern's literal parts, which must never hide a match."""
    atoms = ["ab", "Ba", "b", "é", r"\.", ".", r"\d", r"\x61", "[ab]", "[^]a]", r"[\]b]", "(ab|1)", "(?:ba)"]
    atoms += ["]", r"\|"]
    tails = ["", "", "", "", "?", "*", "+", "{0,2}", "{2}", "*?", "|"]
    chance, cases = random.Random(1), []
    for _ in range(400):
        pattern = "".join(chance.choice(atoms) + chance.choice(tails) for _ in range(chance.randint(1, 4)))
        cases.append((pattern, "".join(chance.choices(["a", "b", "AB", "ba", ".", "1", "]", "|", "É"], k=9))))
    # Each issue's first pattern picks its own result, and the last one must follow the line under test.
    issues = [{"ErrorPattern": [f"^signature: case {i}$", pattern, "^end$"]} for i, (pattern, _) in enumerate(cases)]
    results = [
        {"path": "p", "signature": f"case {i}", "cause": text, "report": "end"} for i, (_, text) in enumerate(cases)
    ]
    (tmp_path / "known.json").write_text(json.dumps(issues))
    document = json.dumps({"schema_version": 1, "dumps": results})
    report = triage(rtdump, "--merge", "--known", tmp_path / "known.json", "-", input=document, status=0)
    expected = {f"case {i}" for i, (pattern, text) in enumerate(cases) if re.search(pattern, text, re.IGNORECASE)}
    assert {bucket["signature"] for bucket in report["buckets"] if bucket["known"]} == expected
    assert 100 < len(expected) < 300


def test_each_proposed_issue_is_read_alone_and_matches_no_other_failure(rtdump, tmp_path):
    job = tmp_path / "job"
    texts = {"short": assert_log("f(a[0])"), "long": assert_log("f(a[0])").replace("list.h", "list.hpp")}
    for item, text in {**texts, "other": ASSERT_LOG}.items():
        add_log(job, text, item)
    (job / "workitems" / "dump").mkdir()
    (job / "workitems" / "dump" / "core").symlink_to(committed("chunk-assert"))
    page = rtdump.run("triage", "--markdown", job).stdout
    with pytest.raises(json.JSONDecodeError):
        block_of(page)
    assert "File each bucket as an issue of its own" in page
    sections = re.split(r"^### \d+\. ", page, flags=re.MULTILINE)[1:]
    verdicts = {item.name: rtdump.run("triage", "--details", item).stdout for item in (job / "workitems").iterdir()}
    assert sum(bool(block_of(section)["ErrorPattern"]) for section in sections) == 1 and len(sections) == 4
    for section in sections:
        item = re.search("work items: `(.*)`", section)[1]
        assert [name for name, verdict in verdicts.items() if matches(block_of(section), verdict)] == [item]
        buckets, _ = run_with(rtdump, tmp_path, [{"url": "filed", "body": section}])
        assert [bucket["work_items"] for bucket in buckets if bucket["known"]] == [[item]]
