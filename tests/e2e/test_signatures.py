"""A verdict depends on its cause, and on nothing else."""

from harness.program import ROOT
from harness.triage import triage

CORE = ROOT / "fixtures/dumps/chunk-assert/core.zst"


def test_asserts_that_hold_an_address_keep_their_own_signatures(rtdump, tmp_path):
    for pid, text in enumerate(["x1 at 0x10", "x2 at 0x10", "x2 at 0x7f00aa10"], 1):
        (tmp_path / f"{pid}.log").write_text(f"Assert failure(PID {pid} [0x{pid}], Thread: 9 [0x9]): {text}\n")
    buckets = triage(rtdump, *tmp_path.glob("*.log"))["buckets"]
    assert {bucket["signature"]: bucket["count"] for bucket in buckets} == {
        "crash.assert | x1 at ADDRESS": 1,
        "crash.assert | x2 at ADDRESS": 2,
    }


def test_analyze_does_not_depend_on_earlier_commands(rtdump):
    alone = rtdump.run("sos", CORE, "-c", "analyze").stdout
    assert "dump.missing-file" in alone
    assert rtdump.run("sos", CORE, "-c", "modules -v", "-c", "analyze").stdout.endswith(alone)
