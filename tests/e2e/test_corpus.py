"""Other projects' test cores, against what readelf and lldb say of them."""

import csv
import re

ARCHES = {"x86_64": "x64", "aarch64": "arm64", "arm64": "arm64"}
REFUSALS = "s390x|32-bit|NetBSD|Windows minidump"


def rows(corpus, expect):
    with (corpus / "expected.tsv").open() as table:
        found = [row for row in csv.DictReader(table, delimiter="\t") if row["expect"] == expect]
    assert found
    return found


def test_threads_and_program_counters(corpus, rtdump):
    for row in rows(corpus, "read"):
        report = rtdump.report(corpus / row["file"])
        ids = [None if word == "-" else int(word) for word in row["os_ids"].split()]
        threads = [(thread["os_id"], thread["pc"]) for thread in report["threads"]]
        assert sorted(threads) == sorted(zip(ids, row["pcs"].split(), strict=True)), row["file"]
        assert report["dump"]["arch"] == ARCHES[row["arch"]], row["file"]


def test_refusals_name_what_the_file_is(corpus, rtdump):
    for row in rows(corpus, "refuse"):
        result = rtdump.run(corpus / row["file"])
        assert result.returncode == 2, row["file"]
        assert re.search(REFUSALS, result.stderr.split(row["file"])[-1]), result.stderr
