"""The forms of a triage report, and Known Issues. Text from a dump stays text in each."""

import html
import json
import re
import subprocess

import pytest

from dumpmaker.cache import LATEST
from harness.helix import add_work_item
from harness.triage import ASSERT_LOG, triage

pytestmark = pytest.mark.usefixtures("private_cache")

# Runs in the page after its own script, and reports what the browser made of it.
PROBE = """<script>
const counts = () => [...document.querySelectorAll('#buckets tbody tr')].map(row => row.cells[0].textContent);
const seen = {orders: [counts()]};
for (const click of [1, 2]) { document.querySelector('#buckets th button').click(); seen.orders.push(counts()); }
seen.closed = document.body.innerText;
for (const summary of document.querySelectorAll('summary')) summary.click();
seen.open = document.body.innerText;
seen.injected = document.querySelectorAll('img, b, td script').length;
onload = () => {
  const result = JSON.stringify({...seen, title: document.title});
  document.body.replaceChildren(Object.assign(document.createElement('output'), {textContent: result}));
};
</script>"""
OFFLINE = ("--disable-background-networking", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND")


def add_logs(job, name, count, text):
    for index in range(count):
        (job / "workitems" / f"{name}{index}").mkdir(parents=True)
        (job / "workitems" / f"{name}{index}" / "console.log").write_text(text)


@pytest.fixture
def hostile(dumps, tmp_path):
    """A job with buckets of 10, 2 and 1, and what its one real crash said."""
    dump = dumps.get(LATEST[-1], "unhandled-markup")
    add_work_item(tmp_path / "job", "<b>item", dump)
    add_logs(tmp_path / "job", "often", 10, ASSERT_LOG)
    add_logs(tmp_path / "job", "twice", 2, ASSERT_LOG.replace("count > 0", "a || `b` \\| <b>c"))
    return tmp_path / "job", dump.answers["facts"]["thread_name"], dump.answers["facts"]["message"].split(" \x1b")[0]


def test_the_page_in_a_browser(rtdump, hostile, tmp_path):
    job, thread_name, message = hostile
    page = rtdump.run("triage", "--html", job).stdout
    (tmp_path / "page.html").write_text(page + PROBE)
    options = ["--headless", "--no-sandbox", "--disable-gpu", f"--user-data-dir={tmp_path / 'profile'}", *OFFLINE]
    command = ["chromium", *options, "--dump-dom", (tmp_path / "page.html").as_uri()]
    document = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    seen = json.loads(html.unescape(re.search("<output>(.*)</output>", document, re.DOTALL)[1]))
    assert (seen["title"], seen["injected"]) == ("Crash triage", 0)
    assert seen["orders"] == [["10", "2", "1"], ["1", "2", "10"], ["10", "2", "1"]]
    assert message in seen["closed"] and "<b>item" in seen["closed"]
    assert "onerror" not in seen["closed"]
    assert thread_name.split('"')[0] in seen["open"] and "Fixtures.Markup" in seen["open"]


def test_markdown_has_text_from_dumps_only_in_code(rtdump, hostile):
    job, _, message = hostile
    markdown = rtdump.run("triage", "--markdown", job).stdout
    assert message in markdown and "\x1b" not in markdown
    outside_blocks = re.sub(r"^(`{3,})\w+\n.*?^\1`*$", "", markdown, flags=re.DOTALL | re.MULTILINE)
    prose = re.sub(r"(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)", "", outside_blocks)
    assert not re.search("<script|<b>|<img|@someone|`", prose)
    rows = [line for line in markdown.splitlines() if line.startswith("|")]
    assert [len(re.findall(r"(?<!\\)\|", row)) for row in rows] == [6] * 5


def test_the_table_is_safe_in_a_terminal(rtdump, hostile):
    table = rtdump.run("triage", "--details", hostile[0]).stdout
    assert table.startswith("1 dump and 12 asserts without a dump in 3 buckets\n")
    assert "\x1b" not in table and "often0, often1, often2, often3, often4 and 5 more" in table


def test_the_known_issue_blocks_match_a_log_with_the_verdict(rtdump, hostile, tmp_path):
    job = hostile[0]
    markdown = rtdump.run("triage", "--markdown", job).stdout
    issues = [json.loads(block) for block in re.findall(r"^```+json\n(.*?)^```", markdown, re.DOTALL | re.MULTILINE)]
    verdict = rtdump.run("triage", job).stdout.splitlines()
    assert len(issues) == 3 and all(any(issue["ErrorMessage"] in line for line in verdict) for issue in issues)
    (tmp_path / "issue.md").write_text(markdown)
    assert [bucket["known"] for bucket in triage(rtdump, "--known", tmp_path / "issue.md", job)["buckets"]] == [
        True
    ] * 3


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
    add_logs(tmp_path / "job", "item", 1, ASSERT_LOG)
    (tmp_path / "known.json").write_text(json.dumps(issue), encoding="utf-8-sig")
    assert triage(rtdump, "--known", tmp_path / "known.json", tmp_path / "job")["buckets"][0]["known"] is known


@pytest.mark.parametrize(
    "contents, cause", [("{", "not valid JSON"), ("{}", "no ErrorMessage"), ('{"ErrorPattern": "("}', "bad")]
)
def test_a_bad_file_of_known_issues_is_refused(rtdump, tmp_path, contents, cause):
    (tmp_path / "known.json").write_text(contents)
    result = rtdump.run("triage", "--known", tmp_path / "known.json", tmp_path)
    assert result.returncode == 2 and cause in result.stderr
