"""The report as a person or a pipe gets it."""

import subprocess

from dumpmaker.cache import LATEST


def test_cause_comes_first_with_its_evidence(dumps, rtdump):
    dump = dumps.get(LATEST[-1], "chunk-assert")
    result = rtdump.run(dump.core)
    assert (result.returncode, result.stderr) == (1, "")
    first_screen = "\n".join(result.stdout.splitlines()[:24])
    evidence = dump.answers["findings"][0]["evidence"]
    for text in (
        "chunk.bad-method-table",
        "HasPerInstInfo()",
        *(evidence[key].removeprefix("0x") for key in ("address", "found", "expected")),
    ):
        assert text in first_screen
    assert "Ledger.Invoice.Post(System.Action)" in result.stdout
    assert f"signature: {rtdump.report(dump.core)['signature']}\n" in result.stdout


def test_escape_sequences_from_the_dump_stay_text(dumps, rtdump):
    dump = dumps.get(LATEST[-1], "unhandled-main")
    assert "\x1b[31m12,5" in dump.thread("crasher")["exception"]["inner"]["inner"]["message"]
    output = rtdump.run(dump.core).stdout
    assert "[31m12,5" in output
    assert "\x1b" not in output


def test_reader_that_leaves_early_causes_no_complaint(dumps, rtdump):
    core = dumps.get(LATEST[-1], "many-threads", "kernel").core
    script = '"$0" --threads "$1" | head -1'
    result = subprocess.run(["sh", "-c", script, rtdump.path, core], capture_output=True, text=True, check=True)
    assert LATEST[-1] in result.stdout
    assert result.stderr == ""
