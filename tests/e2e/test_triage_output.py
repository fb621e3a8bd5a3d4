"""The forms of a triage report. Text from a dump stays text in each."""

import json
import re

import pytest

from dumpmaker.cache import LATEST
from harness.browser import in_browser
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
</script>"""
FILTER_PROBE = """<script>
const shown = () => [...document.querySelectorAll('#buckets tbody tr')].filter(row => row.offsetParent);
const seen = {rows: shown().length, first: shown()[0].innerText, last: shown().at(-1).innerText, counts: []};
for (const [id, value] of FILTERS) {
  const control = document.getElementById(id);
  control.value = value;
  control.dispatchEvent(new Event('input', {bubbles: true}));
  seen.counts.push(shown().length);
}
seen.closed = shown()[0].innerText;
shown()[0].querySelector('summary').click();
seen.open = shown()[0].innerText;
seen.status = document.getElementById('shown').textContent;
seen.elements = [...new Set([...document.querySelectorAll('*')].map(element => element.localName))];
seen.handlers = document.querySelectorAll('[onerror], [onmouseover]').length;
seen.scripts = document.scripts.length;
</script>"""
MARKUP = "\"' onmouseover=x ></pre></code></td></option></script><img src=x onerror=document.title=1><b>&amp;"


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
    seen = in_browser(page, PROBE, tmp_path)
    assert (seen["title"], seen["injected"]) == ("Crash triage", 0)
    assert seen["orders"] == [["10", "2", "1"], ["1", "2", "10"], ["10", "2", "1"]]
    assert message in seen["closed"] and "<b>item" in seen["closed"]
    assert "onerror" not in seen["closed"]
    assert thread_name.split('"')[0] in seen["open"] and "Fixtures.Markup" in seen["open"]


def stored(signature, count=1, **members):
    """Built results, for --merge."""
    return [{"path": f"{signature}/{index}", "signature": signature, **members} for index in range(count)]


def merge(rtdump, results, *arguments, **members):
    document = json.dumps({"schema_version": 1, "dumps": results, **members})
    return rtdump.run("triage", "--merge", *arguments, "-", input=document).stdout


def test_a_page_of_a_thousand_buckets_with_markup_in_every_field(every_build, tmp_path):
    results = stored("no-finding", 50) + [{"path": MARKUP, "error": MARKUP}]
    fields = dict.fromkeys(("finding", "cause", "work_item", "folder", "runtime", "producer", "log"), MARKUP)
    for number in range(999):
        signature = f"{'old' if number % 3 else 'fresh'}-{number}: {MARKUP}"
        varying = {"platform": MARKUP + "ab"[number % 2], "severity": MARKUP if number % 5 else "error"}
        results += stored(signature, report=f"sample-{number}- {MARKUP}", **fields, **varying)
    (tmp_path / "known.json").write_text(json.dumps({"title": MARKUP, "ErrorMessage": "signature: old-"}))
    skipped = [{"path": MARKUP, "reason": MARKUP}]
    page = merge(every_build[-1], results, "--html", "--known", tmp_path / "known.json", skipped=skipped)
    filters = [("known", "known"), ("known", "new"), ("platform", MARKUP + "a"), ("words", "FRESH sample-996-")]
    probe = FILTER_PROBE.replace("FILTERS", json.dumps(filters).replace("<", "\\u003c"))
    seen = in_browser(page, probe, tmp_path)
    assert (seen["rows"], seen["counts"], seen["status"]) == (1000, [666, 334, 167, 1], "1 of 1000 buckets")
    assert seen["first"].split()[:4] == ["1", "new", "error", "fresh-0:"] and "no-finding" in seen["last"]
    assert "sample-996-" not in seen["closed"] and f"sample-996- {MARKUP}" in seen["open"]
    assert (seen["title"], seen["handlers"], seen["scripts"]) == ("Crash triage", 0, 2)
    assert not {"img", "b"} & set(seen["elements"])


def test_the_table_has_one_line_a_bucket_and_leads_with_new_errors(rtdump, tmp_path):
    results = stored("no-finding", 9) + stored("old", 8, severity="error") + stored("hang", 7, severity="warning")
    for version in ("10.0.2", "9.0.23", "10.0.12", "10.0.2-rc.1"):
        results += [{"path": version, "signature": "fresh", "severity": "error", "runtime": version}]
    (tmp_path / "known.json").write_text('{"ErrorMessage": "signature: old"}')
    rows = merge(rtdump, results, "--known", tmp_path / "known.json").split("\n\n")[1].splitlines()[1:]
    assert [row.split()[-1] for row in rows] == ["fresh", "hang", "old", "no-finding"]
    assert rows[0].split()[:3] == ["4", "new", "error"]
    assert "9.0.23, 10.0.2-rc.1, 10.0.2, 10.0.12" in merge(rtdump, results, "--details")
    assert [bucket["count"] for bucket in json.loads(merge(rtdump, results, "--json"))["buckets"]] == [9, 8, 7, 4]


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
